-- A quick try for an idle lock at READ COMMITTED, and then a wait. Each takes its locks for the
-- transaction and rolls them back, so that whatever ends it leaves none behind. Only a grant copies
-- them to the session.
CREATE OR REPLACE FUNCTION get_lock(lock_name text, timeout double precision DEFAULT -1)
RETURNS integer LANGUAGE plpgsql
SET search_path FROM CURRENT SET lock_timeout = '5s' AS $$ /* caslock */
DECLARE
    flavour text := caslock_flavour();
    wanted text COLLATE "C" := caslock_name(lock_name);
    hex text COLLATE "C" := caslock_hex(wanted);
    gate bigint := caslock_gate(wanted);
    queue bigint := caslock_queue(hex);
    pieces bigint[] := caslock_pieces(hex);
    done boolean;
    waits boolean;
    available boolean;
    granted boolean;
BEGIN
    -- An assignment is quicker than PERFORM.
    done := caslock_require_same_client(gate)
            AND caslock_require_room(gate, 3 + cardinality(pieces));
    LOOP
        BEGIN
            -- So that others can see what it waits for.
            done := caslock_borrow(pieces);
            IF waits THEN
                available := caslock_wait(wanted, timeout);
            ELSIF timeout < 'NaN' AND current_setting('transaction_isolation') = 'read committed'
                  AND NOT row_security_active('"caslock_locks"'::regclass)
                  AND pg_try_advisory_xact_lock(queue) AND pg_try_advisory_xact_lock(gate) THEN
                PERFORM FROM "caslock_locks" AS t WHERE t.name = wanted AND NOT caslock_is_idle(t);
                available := NOT FOUND;
            END IF;
            IF available THEN
                IF flavour <> caslock_flavour() THEN
                    RAISE 'the flavour has just changed: try again' USING ERRCODE = '40001';
                END IF;
                granted := caslock_take(gate, queue, pieces);
            END IF;
            RAISE SQLSTATE 'CL001';
        EXCEPTION WHEN SQLSTATE 'CL001' THEN
            EXIT WHEN granted OR waits;
            waits := true;
        END;
    END LOOP;
    RETURN available::integer;
EXCEPTION
    WHEN undefined_function OR undefined_table THEN
        RAISE 'the lock table was dropped or renamed (%): run `caslock init --functions`',
            SQLERRM USING ERRCODE = '55000';
    WHEN query_canceled OR lock_not_available THEN
        granted := CASE WHEN granted THEN NOT caslock_give(gate, queue, pieces) END;
        IF SQLSTATE = '55P03' OR waits THEN
            RAISE WARNING 'get_lock gives NULL: %', SQLERRM USING ERRCODE = SQLSTATE;
            RETURN NULL;
        END IF;
        RAISE;
END $$;

-- No form may take the timeout as text. The server would choose that for a parameter of no type,
-- and a driver would then refuse to send a number.
FOR routine IN
    SELECT oid::regprocedure FROM pg_proc
    WHERE pronamespace = home AND proname = 'get_lock' AND proargtypes[1] = 'text'::regtype
LOOP
    EXECUTE 'DROP FUNCTION ' || routine;
END LOOP;

CREATE OR REPLACE FUNCTION is_used_lock(lock_name text) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET row_security = off AS $$ /* caslock */
DECLARE
    wanted text COLLATE "C" := caslock_name(lock_name);
    session integer := caslock_session_at(caslock_gate(wanted));
    now bigint := caslock_clock();
BEGIN
    RETURN COALESCE(session, (SELECT owner_id FROM "caslock_locks" AS t, caslock_holds(t, now) AS h
                              WHERE t.name = wanted ORDER BY h.token LIMIT 1));
END $$;

CREATE OR REPLACE FUNCTION is_free_lock(lock_name text) RETURNS integer
LANGUAGE sql SET search_path FROM CURRENT AS $$ /* caslock */
    SELECT CASE WHEN is_used_lock(lock_name) IS NOT NULL THEN 0
                WHEN lock_name IS NOT NULL THEN 1 END
$$;

-- A transaction id does not tell, since get_lock() may have needed one.
CREATE OR REPLACE FUNCTION caslock_has_written() RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
BEGIN
    RETURN EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
                                          AND mode NOT IN ('AccessShareLock', 'RowShareLock'));
END $$;

-- The server warns of a lock that is not held, which is no fault here.
CREATE OR REPLACE FUNCTION release_lock(lock_name text) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET client_min_messages = error AS $$ /* caslock */
DECLARE
    wanted text COLLATE "C" := caslock_name(lock_name);
    hex text COLLATE "C" := caslock_hex(wanted);
    gate bigint := caslock_gate(wanted);
    queue bigint := caslock_queue(hex);
    pieces bigint[] := caslock_pieces(hex);
    done boolean := caslock_refuse_moved_client();
BEGIN
    -- The next holder would not see what this transaction has written, so that keeps the lock.
    IF txid_current_if_assigned() IS NOT NULL THEN
        IF caslock_has_written() AND caslock_session_at(gate) = pg_backend_pid() THEN
            done := caslock_borrow(pieces || gate)
                    AND pg_try_advisory_xact_lock(queue) AND pg_try_advisory_xact_lock(gate);
        END IF;
    END IF;
    IF caslock_give(gate, queue, pieces) THEN
        RETURN 1;
    END IF;
    RETURN CASE WHEN is_used_lock(lock_name) IS NOT NULL THEN 0 END;
END $$;

-- The server does not tell how often a lock is held, so each round releases every name once.
CREATE OR REPLACE FUNCTION release_all_locks() RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ /* caslock */
DECLARE
    total integer := 0;
    released integer;
BEGIN
    PERFORM caslock_refuse_moved_client();
    LOOP
        released := (SELECT sum(release_lock(name)) FROM caslock_sessions()
                     WHERE pid = pg_backend_pid() AND state = 'held');
        EXIT WHEN COALESCE(released, 0) = 0;
        total := total + released;
    END LOOP;
    RETURN total;
END $$;

CREATE OR REPLACE FUNCTION get_all_locks() RETURNS TABLE (lockname text, sessionid bigint)
LANGUAGE sql SET search_path FROM CURRENT SET row_security = off AS $$ /* caslock */
    SELECT name, owner_id
    FROM (SELECT t.name, h.owner_id, h.token
          FROM (SELECT caslock_clock() OFFSET 0) AS clock(now), "caslock_locks" AS t,
               caslock_holds(t, now) AS h
          WHERE NOT caslock_is_idle(t) AND (t.claims = '' OR t.claims LIKE '[{"i":"%}]')
            -- A job's mark and its entry are no locks.
            AND NOT (t.name ~ '[:]once-per$|^caslock[:]' AND t.state = 'free' AND h.token = t.token
                     AND t.expires_at > now)
          UNION ALL
          SELECT name, pid, 0 FROM caslock_sessions() WHERE state = 'held') AS holds
    ORDER BY name COLLATE "C", token
$$;

CREATE OR REPLACE FUNCTION connection_id() RETURNS bigint
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$ /* caslock */
    SELECT pg_backend_pid()::bigint
$$;

-- A name that is a number stands for its decimal text.
CREATE OR REPLACE FUNCTION get_lock(lock_name numeric, timeout double precision DEFAULT -1)
RETURNS integer LANGUAGE sql SET search_path FROM CURRENT
AS $$ /* caslock */ SELECT get_lock(lock_name::text, timeout) $$;

CREATE OR REPLACE FUNCTION release_lock(lock_name numeric)
RETURNS integer LANGUAGE sql SET search_path FROM CURRENT
AS $$ /* caslock */ SELECT release_lock(lock_name::text) $$;

CREATE OR REPLACE FUNCTION is_free_lock(lock_name numeric)
RETURNS integer LANGUAGE sql SET search_path FROM CURRENT
AS $$ /* caslock */ SELECT is_free_lock(lock_name::text) $$;

CREATE OR REPLACE FUNCTION is_used_lock(lock_name numeric)
RETURNS bigint LANGUAGE sql SET search_path FROM CURRENT
AS $$ /* caslock */ SELECT is_used_lock(lock_name::text) $$;

-- They run with the privileges of their caller, so the grants on the table decide who can use them.
FOR routine IN
    SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = home AND prosrc LIKE '%/* caslock */%'
LOOP
    EXECUTE 'GRANT EXECUTE ON FUNCTION ' || routine || ' TO PUBLIC';
END LOOP;
