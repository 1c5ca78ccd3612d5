-- ROWS makes the planner join by hashing, which a thousand locks need.
CREATE OR REPLACE FUNCTION caslock_advisory_locks()
RETURNS TABLE (pid integer, key bigint, exclusive boolean, granted boolean)
LANGUAGE sql ROWS 200 AS $$ /* caslock */
    SELECT pid, (classid::bigint << 32) | objid::bigint, mode = 'ExclusiveLock', granted
    FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
$$;

-- The session that has the lock, or NULL.
CREATE OR REPLACE FUNCTION caslock_session_at(gate bigint) RETURNS integer
LANGUAGE plpgsql AS $$ /* caslock */
BEGIN
    RETURN (SELECT pid FROM caslock_advisory_locks() WHERE key = gate AND granted
            GROUP BY pid HAVING count(*) = 2);
END $$;

-- The sessions that hold or await one name, or any. The state is held, waiting, or next for a
-- session that has closed the gate and waits for the holds in the table to end.
-- The server does not record when a lock was taken, so `since` is the latest that it can have been.
CREATE OR REPLACE FUNCTION caslock_sessions(wanted text DEFAULT NULL)
RETURNS TABLE (name text, pid integer, state text, since timestamptz, note text)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ /* caslock */
#variable_conflict use_column
BEGIN
    RETURN QUERY
    WITH RECURSIVE locks AS (SELECT * FROM caslock_advisory_locks()),
    spelled(pid, digits) AS (
        SELECT DISTINCT pid, COALESCE(caslock_hex(wanted), '') COLLATE "C" FROM locks
        UNION ALL
        SELECT pid, digits || lpad(to_hex(key & (1::bigint << 44) - 1), 11, '0')
        FROM spelled JOIN locks USING (pid)
        WHERE wanted IS NULL AND NOT exclusive AND key >> 44 = caslock_hash(digits) >> 44
          AND length(digits) < 512),
    -- A spelling is a name if the session is in its queue. Only then is it sure to be UTF-8.
    named AS (
        SELECT DISTINCT pid, convert_from(decode(hex, 'hex'), 'UTF8') AS name
        FROM (SELECT pid, rpad(rtrim(digits, '0'), (length(rtrim(digits, '0')) + 1) / 2 * 2, '0')
              FROM spelled) AS unpadded(pid, hex)
        JOIN locks USING (pid)
        WHERE exclusive AND key = caslock_queue(hex)
        OFFSET 0),
    gated AS (
        SELECT name, named.pid, count(key) AS modes
        FROM named
        LEFT JOIN locks ON locks.pid = named.pid AND key = caslock_gate(name) AND granted
        GROUP BY name, named.pid)
    SELECT name, pid, (ARRAY['waiting', 'next', 'held'])[modes + 1],
           COALESCE(CASE WHEN modes < 2 OR a.state LIKE 'idle%' THEN state_change END,
                    statement_timestamp()),
           concat_ws(' ', usename, host(client_addr), NULLIF(application_name, ''))
    FROM gated LEFT JOIN pg_stat_activity AS a USING (pid);
END $$;

-- The server's table of locks serves all its databases, and every statement fails once it is full.
-- To count is slow. So a count holds for a time that is too short to use up the room that it found.
CREATE OR REPLACE FUNCTION caslock_require_room(gate bigint, entries integer) RETURNS boolean
LANGUAGE plpgsql STRICT AS $$ /* caslock */
DECLARE
    budget bigint;
    room bigint;
BEGIN
    IF caslock_clock() < NULLIF(current_setting('caslock.room_until', true), '')::bigint THEN
        RETURN true;
    END IF;
    budget := current_setting('max_locks_per_transaction')::bigint
              * current_setting('max_connections')::bigint * 3 / 4;
    room := budget - entries - (SELECT count(*) FROM pg_lock_status() WHERE locktype = 'advisory');
    -- A re-entry needs none.
    IF room < 0 AND caslock_session_at(gate) IS DISTINCT FROM pg_backend_pid() THEN
        RAISE 'too many user locks: the budget of % advisory locks for all sessions of this server '
              'is used up. Release some, or raise max_locks_per_transaction', budget
            USING ERRCODE = '53400';
    END IF;
    PERFORM set_config('caslock.room_until', (caslock_clock() + room / 2)::text, false);
    RETURN true;
END $$;

-- PgBouncer in transaction mode lends one session to many clients, and each would re-enter the
-- locks of the others. It carries application_name along with each client. So a stamp in that name
-- shows a client that has come from another session, or has taken the place of the stamped one.
CREATE OR REPLACE FUNCTION caslock_refuse_moved_client() RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    stamp text := split_part(current_setting('application_name'), '[caslock ', 2);
BEGIN
    IF stamp <> '' AND split_part(stamp, '.', 1) <> pg_backend_pid()::text THEN
        RAISE 'a pooler has moved this client to another session, so its user locks are not safe: '
              'connect directly, or in session mode' USING ERRCODE = '55000';
    END IF;
    RETURN true;
END $$;

-- Readies a session at its first lock. Gives its value of caslock.client.
CREATE OR REPLACE FUNCTION caslock_begin_session() RETURNS text
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    at_login text := (SELECT reset_val FROM pg_show_all_settings() WHERE name = 'application_name');
BEGIN
    -- Otherwise a client that dies in a statement or a wait keeps its locks until that ends.
    IF current_setting('client_connection_check_interval', true) = '0' THEN
        BEGIN
            PERFORM set_config('client_connection_check_interval', '1s', false);
        EXCEPTION WHEN invalid_parameter_value THEN
            -- The operating system of the server cannot tell.
            NULL;
        END;
    END IF;
    -- PgBouncer gives no name when it logs in, so a session that has one needs no stamp.
    IF at_login = '' THEN
        RETURN 'new';
    ELSIF EXISTS (SELECT FROM pg_db_role_setting
                  WHERE 'application_name=' || at_login = ANY (setconfig)) THEN
        RETURN 'new';
    END IF;
    RETURN set_config('caslock.client', 'direct', false);
END $$;

-- caslock.client is the name that was stamped last, and caslock.earlier has the gates that were
-- held before that. A client may just have renamed itself, so only their re-entry is refused.
CREATE OR REPLACE FUNCTION caslock_require_same_client(gate bigint) RETURNS boolean
LANGUAGE plpgsql STRICT AS $$ /* caslock */
DECLARE
    client text := current_setting('application_name');
    known text := COALESCE(NULLIF(current_setting('caslock.client', true), ''),
                           caslock_begin_session());
    earlier bigint[] := NULLIF(current_setting('caslock.earlier', true), '');
BEGIN
    IF known = 'direct' OR known = client AND earlier = '{}' THEN
        RETURN true;
    END IF;
    PERFORM caslock_refuse_moved_client();
    IF known = 'new' THEN
        earlier := '{}';
    ELSE
        earlier := ARRAY(SELECT key FROM caslock_advisory_locks()
                         WHERE pid = pg_backend_pid() AND (known <> client OR key = ANY (earlier))
                         GROUP BY key HAVING count(*) = 2);
    END IF;
    IF gate = ANY (earlier) THEN
        RAISE 'this session took the lock under another application_name, so a pooler may have '
              'lent it to a second client: connect directly or in session mode, and keep that name '
              'while you hold a lock' USING ERRCODE = '55000';
    END IF;
    PERFORM set_config('caslock.earlier', earlier::text, false);
    IF known <> client OR known = 'new' THEN
        client := left(rtrim(split_part(client, '[caslock ', 1)), 36);
        client := ltrim(format('%s [caslock %s.%s]', client, pg_backend_pid(),
                               right(to_hex(caslock_clock()), 7)));
        PERFORM set_config('caslock.client', set_config('application_name', client, false), false);
    END IF;
    RETURN true;
END $$;

IF position('caslock_sessions' IN pg_get_viewdef(to_regclass('"caslock_locks_view"'))) = 0 THEN
    EXECUTE format($$CREATE OR REPLACE VIEW "caslock_locks_view" AS %s UNION ALL
        SELECT name, 'sql-session:' || pid, 'exclusive', replace(state, 'next', 'waiting'), NULL,
               since, NULL, statement_timestamp() - since, NULL, note
        FROM caslock_sessions()$$, rtrim(pg_get_viewdef('"caslock_locks_view"'::regclass), ';'));
END IF;
