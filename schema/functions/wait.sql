-- Every lock in this part belongs to the transaction, and get_lock() rolls it back. SQLSTATE CL001
-- is raised only to roll a block back.

-- Whether an advisory lock came by the deadline.
CREATE OR REPLACE FUNCTION caslock_wait_for(key bigint, deadline bigint) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = 0 AS $$ /* caslock */
DECLARE
    left_ms bigint := ceil((deadline - caslock_clock()) / 1000.0);
BEGIN
    IF left_ms <= 0 THEN
        RETURN pg_try_advisory_xact_lock(key);
    END IF;
    PERFORM set_config('lock_timeout', COALESCE(left_ms, 0)::text, true);
    PERFORM pg_advisory_xact_lock(key);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Whether the holder of a key waits for this session, also through others. The server would find
-- that later, and might then fail a session that did not close the cycle.
CREATE OR REPLACE FUNCTION caslock_closes_cycle(wanted bigint) RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
BEGIN
    RETURN EXISTS (
        WITH RECURSIVE locks AS (SELECT * FROM caslock_advisory_locks()),
        awaited(key) AS (
            SELECT wanted
            UNION
            SELECT wait.key FROM awaited JOIN locks AS hold USING (key) JOIN locks AS wait USING (pid)
            WHERE hold.granted AND hold.exclusive AND NOT wait.granted)
        SELECT FROM awaited JOIN locks USING (key)
        WHERE granted AND exclusive AND pid = pg_backend_pid());
END $$;

-- Whether later statements are known to share the snapshot of this one. A transaction of the simple
-- protocol, which lists no portal, begins before its statement only after a BEGIN.
CREATE OR REPLACE FUNCTION caslock_keeps_snapshot() RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    level text := current_setting('transaction_isolation');
BEGIN
    RETURN level NOT LIKE 'read %'
           AND (level <> current_setting('default_transaction_isolation')
                OR transaction_timestamp() < statement_timestamp()
                   AND NOT EXISTS (SELECT FROM pg_cursors WHERE name = ''));
END $$;

-- Whether a client has waited since before `arrival`. If the first of them lets its turn of 1.5 s
-- pass, it is taken to be dead.
CREATE OR REPLACE FUNCTION caslock_has_waiter(lock "caslock_locks", arrival bigint, now bigint)
RETURNS boolean LANGUAGE sql STABLE AS $$ /* caslock */
    SELECT COALESCE((array_agg(a ORDER BY a) FILTER (WHERE s IS NULL AND e > now))[1] < arrival
                    AND now < GREATEST(max(d), 1500000 + GREATEST(
                        lock.gmt_modified, lock.expires_at, max(e) FILTER (WHERE s IS NOT NULL),
                        (array_agg(w ORDER BY a) FILTER (WHERE s IS NULL AND e > now))[1])), false)
    FROM json_to_recordset(NULLIF(lock.claims, '')::json)
             AS claims(s text, a bigint, e bigint, d bigint, w bigint)
$$;

-- Whether a row is as it was read, with no fence or late renewal under way.
CREATE OR REPLACE FUNCTION caslock_is_settled(lock "caslock_locks") RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    no_writer boolean;
BEGIN
    IF current_setting('transaction_read_only') = 'off' THEN
        PERFORM FROM "caslock_locks" AS t WHERE t.name = lock.name AND t.version = lock.version
        FOR UPDATE NOWAIT;
        RETURN FOUND;
    END IF;
    no_writer := NOT EXISTS (SELECT FROM pg_locks WHERE relation = '"caslock_locks"'::regclass
                                                    AND mode LIKE 'Row%');
    RETURN EXISTS (SELECT FROM "caslock_locks" AS t
                   WHERE t.name = lock.name AND t.version = lock.version
                     AND (no_writer OR t.xmax = 0 OR t.xmax = t.xmin));
END $$;

-- What the table has in the way of a session that came at `arrival`: waiter, holder or NULL.
CREATE OR REPLACE FUNCTION caslock_obstacle(wanted text, arrival bigint) RETURNS text
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    now bigint := caslock_clock();
    missing boolean;
    lock "caslock_locks";
    obstacle text;
    table_reached boolean;
BEGIN
    -- A locked table is a failure, but a locked row is only a reason to look again.
    PERFORM FROM "caslock_locks" LIMIT 0;
    table_reached := set_config('lock_timeout', '50ms', true) <> '';
    -- An old snapshot can hide a holder. This fails unless the snapshot has the latest row.
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        INSERT INTO "caslock_locks" AS t (name, version, gmt_modified) VALUES (wanted, 0, 0)
        ON CONFLICT DO NOTHING RETURNING caslock_is_idle(t) INTO missing;
    END IF;
    IF missing IS NULL THEN
        SELECT * INTO lock FROM "caslock_locks" AS t
        WHERE t.name = wanted COLLATE "C" AND NOT caslock_is_idle(t);
    END IF;
    IF lock.name IS NULL THEN
        obstacle := NULL;
    ELSIF caslock_has_waiter(lock, arrival, now) THEN
        obstacle := 'waiter';
    ELSIF EXISTS (SELECT FROM caslock_holds(lock, now)) THEN
        obstacle := 'holder';
    ELSIF lock.state <> 'free' OR strpos(lock.claims, '"s":') > 0 THEN
        obstacle := CASE WHEN NOT caslock_is_settled(lock) THEN 'holder' END;
    END IF;
    RAISE SQLSTATE 'CL001';
EXCEPTION
    WHEN SQLSTATE 'CL001' THEN
        RETURN obstacle;
    WHEN lock_not_available THEN
        IF table_reached IS NULL THEN
            RAISE;
        END IF;
        RETURN CASE WHEN arrival > 0 THEN 'waiter' ELSE 'holder' END;
    WHEN serialization_failure THEN
        RAISE 'a client of caslock has used this lock since the snapshot of this transaction: run '
              'the transaction again, or take the lock at READ COMMITTED' USING ERRCODE = '40001';
    WHEN read_only_sql_transaction THEN
        RAISE 'a read-only transaction at this isolation level cannot see who holds a lock: take '
              'it at READ COMMITTED, or in a transaction that may write' USING ERRCODE = '25006';
END $$;

-- Sleeps for a part of the time waited. False once the deadline has passed.
CREATE OR REPLACE FUNCTION caslock_pause(arrival bigint, deadline bigint) RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    now bigint := caslock_clock();
BEGIN
    IF now >= deadline THEN
        RETURN false;
    END IF;
    PERFORM pg_sleep(LEAST(GREATEST((now - arrival) / 20, 1000), 100000, deadline - now) / 1e6);
    RETURN true;
END $$;

-- The end of a wait, or NULL for no limit. The server can time a wait of up to 24 days.
CREATE OR REPLACE FUNCTION caslock_deadline(arrival bigint, timeout double precision) RETURNS bigint
LANGUAGE plpgsql AS $$ /* caslock */
BEGIN
    IF timeout = 'NaN' THEN
        RAISE 'the timeout NaN is not a number: give seconds, such as 10 or 0.5'
            USING ERRCODE = '22023';
    ELSIF timeout < 0 OR timeout > 24 * 86400 OR timeout = 0 AND caslock_flavour() = 'opengauss' THEN
        RETURN NULL;
    END IF;
    RETURN arrival + ceil(COALESCE(timeout, 0) * 1000000)::bigint;
END $$;

-- Whether the lock came free for this session in time. Clients that came earlier go first, and
-- the gate keeps out those that came later, so neither side starves the other.
CREATE OR REPLACE FUNCTION caslock_wait(wanted text, timeout double precision) RETURNS boolean
LANGUAGE plpgsql SET row_security = off AS $$ /* caslock */
DECLARE
    arrival bigint := caslock_clock();
    deadline bigint := caslock_deadline(arrival, timeout);
    queue bigint := caslock_queue(caslock_hex(wanted));
BEGIN
    IF wanted IS NULL OR timeout IS NULL AND caslock_flavour() = 'opengauss' THEN
        RETURN NULL;
    END IF;
    IF caslock_session_at(caslock_gate(wanted)) = pg_backend_pid() THEN
        RETURN true;
    ELSIF NOT pg_try_advisory_xact_lock(queue) THEN
        IF deadline = arrival THEN
            RETURN false;
        ELSIF caslock_closes_cycle(queue) THEN
            RAISE 'deadlock: the holder of this user lock waits for one that this session holds. '
                  'Release your locks, and try again' USING ERRCODE = '40P01';
        ELSIF NOT caslock_wait_for(queue, deadline) THEN
            RETURN false;
        ELSIF caslock_keeps_snapshot() THEN
            RAISE 'another session has used this lock since the snapshot of this transaction, which '
                  'would not see its work: run the transaction again, or take the lock before BEGIN'
                USING ERRCODE = '40001';
        END IF;
    END IF;
    WHILE caslock_obstacle(wanted, arrival) = 'waiter' LOOP
        IF NOT caslock_pause(arrival, deadline) THEN
            RETURN false;
        END IF;
    END LOOP;
    IF NOT caslock_wait_for(caslock_gate(wanted), deadline) THEN
        RETURN false;
    END IF;
    WHILE caslock_obstacle(wanted, 0) = 'holder' LOOP
        IF NOT caslock_pause(arrival, deadline) THEN
            RETURN false;
        END IF;
    END LOOP;
    RETURN true;
-- The server signals a cancel twice. The second must come here, and not while get_lock() handles it.
EXCEPTION WHEN query_canceled THEN
    PERFORM pg_sleep(0.05);
    RAISE;
END $$;
