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
    spelled integer := 0;
    waits boolean;
    available boolean;
    granted boolean;
BEGIN
    LOOP
        BEGIN
            IF waits THEN
                available := caslock_wait(wanted, timeout);
            ELSIF timeout < 'NaN' AND current_setting('transaction_isolation') = 'read committed'
                  AND NOT row_security_active('"caslock_locks"'::regclass)
                  AND pg_try_advisory_xact_lock(caslock_queue(hex))
                  AND pg_try_advisory_xact_lock(gate) THEN
                PERFORM FROM "caslock_locks" AS t WHERE t.name = wanted AND NOT caslock_is_idle(t);
                available := NOT FOUND;
            END IF;
            IF available THEN
                IF flavour <> caslock_flavour() THEN
                    RAISE 'the flavour has just changed: try again' USING ERRCODE = '40001';
                END IF;
                WHILE spelled < length(hex) LOOP
                    spelled := caslock_spell(hex, spelled);
                END LOOP;
                -- One expression, which a cancel cannot split.
                granted := pg_try_advisory_lock(caslock_queue(hex)) AND pg_try_advisory_lock(gate)
                           AND pg_try_advisory_lock_shared(gate);
            END IF;
            RAISE SQLSTATE 'CL001';
        EXCEPTION
            WHEN SQLSTATE 'CL001' THEN
                EXIT WHEN granted OR waits;
                waits := true;
            WHEN undefined_function OR undefined_table THEN
                RAISE 'the lock table was dropped or renamed (%): run `caslock init --functions`',
                    SQLERRM USING ERRCODE = '55000';
            WHEN query_canceled OR lock_not_available OR out_of_memory THEN
                -- A cancel can also come between the grant and its assignment.
                IF granted OR SQLSTATE = '57014' AND spelled >= length(hex)
                              AND caslock_session_at(gate) = pg_backend_pid() THEN
                    RAISE;
                END IF;
                WHILE spelled > 0 LOOP
                    spelled := caslock_unspell(hex, spelled);
                END LOOP;
                IF SQLSTATE = '55P03' OR SQLSTATE = '57014' AND waits THEN
                    RAISE WARNING 'get_lock gives NULL: %', SQLERRM USING ERRCODE = SQLSTATE;
                    RETURN NULL;
                END IF;
                RAISE;
        END;
    END LOOP;
    RETURN available::integer;
END $$;

CREATE OR REPLACE FUNCTION get_lock(lock_name text, timeout text) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ /* caslock */
BEGIN
    IF btrim(timeout, E' \t\r\n') COLLATE "C"
       !~ '^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$' THEN
        RAISE 'the timeout % is not a number: give seconds, such as 10 or 0.5',
            quote_literal(left(timeout, 40)) USING ERRCODE = '22023';
    END IF;
    RETURN get_lock(lock_name, timeout::double precision);
END $$;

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

-- The server warns of a lock that is not held, which is no fault here.
CREATE OR REPLACE FUNCTION release_lock(lock_name text) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET client_min_messages = error AS $$ /* caslock */
DECLARE
    wanted text COLLATE "C" := caslock_name(lock_name);
    hex text COLLATE "C" := caslock_hex(wanted);
    gate bigint := caslock_gate(wanted);
    spelled integer := length(hex);
BEGIN
    IF pg_advisory_unlock_shared(gate) AND pg_advisory_unlock(gate)
       AND pg_advisory_unlock(caslock_queue(hex)) THEN
        -- A cancel here leaves some pieces until the session ends, which keep nobody out.
        WHILE spelled > 0 LOOP
            spelled := caslock_unspell(hex, spelled);
        END LOOP;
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

CREATE OR REPLACE FUNCTION get_lock(lock_name numeric, timeout text)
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
