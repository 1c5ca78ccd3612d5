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

IF position('caslock_sessions' IN pg_get_viewdef(to_regclass('"caslock_locks_view"'))) = 0 THEN
    EXECUTE format($$CREATE OR REPLACE VIEW "caslock_locks_view" AS %s UNION ALL
        SELECT name, 'sql-session:' || pid, 'exclusive', replace(state, 'next', 'waiting'), NULL,
               since, NULL, statement_timestamp() - since, NULL, note
        FROM caslock_sessions()$$, rtrim(pg_get_viewdef('"caslock_locks_view"'::regclass), ';'));
END IF;
