CREATE OR REPLACE FUNCTION caslock_clock() RETURNS bigint
LANGUAGE sql AS $$ /* caslock */
    SELECT (date_part('epoch', clock_timestamp()) * 1000000)::bigint
$$;

-- IMMUTABLE makes the planner call it, and so again only after a change of the table.
CREATE OR REPLACE FUNCTION caslock_require_trigger() RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$ /* caslock */
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger
                   WHERE tgrelid = '"caslock_locks"'::regclass
                     AND tgname = 'caslock_gate' AND tgenabled IN ('A', 'O')) THEN
        RAISE 'the trigger caslock_gate is missing or disabled: run `caslock init --functions`'
            USING ERRCODE = '55000';
    END IF;
    RETURN true;
END $$;

-- Whether a row surely has no holder or waiter. Every grant calls this, so none is made from a
-- table that lacks the trigger.
CREATE OR REPLACE FUNCTION caslock_is_idle(lock "caslock_locks") RETURNS boolean
LANGUAGE sql AS $$ /* caslock */
    SELECT caslock_require_trigger()
           AND lock.state = 'free' AND lock.expires_at = 0 AND lock.claims = ''
$$;

-- The holds of a row that keep others out at `now`.
CREATE OR REPLACE FUNCTION caslock_holds(lock "caslock_locks", now bigint)
RETURNS TABLE (token bigint, owner_id bigint, expires_at bigint)
LANGUAGE plpgsql STABLE ROWS 1 AS $$ /* caslock */
BEGIN
    RETURN QUERY
    SELECT t, COALESCE(substring(o FROM '[0-9]{1,18}$')::bigint, 0), e
    FROM (SELECT lock.token, lock.owner, lock.expires_at
          UNION ALL
          SELECT t, o, e FROM json_to_recordset(NULLIF(lock.claims, '')::json)
                                  AS claims(s text, t bigint, o text, e bigint)
          WHERE s IS NOT NULL) AS holds(t, o, e)
    WHERE e > now;
END $$;

-- Runs when a session has closed the gate, and skips a write that would begin or revive a hold.
-- A client takes the message as the reason for its miss.
CREATE OR REPLACE FUNCTION caslock_keep_out() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ /* caslock */
DECLARE
    now bigint := caslock_clock();
BEGIN
    IF NOT EXISTS (SELECT token FROM caslock_holds(NEW, now)
                   EXCEPT SELECT token FROM caslock_holds(OLD, now)) THEN
        RETURN NEW;
    END IF;
    RAISE INFO 'an SQL session holds or awaits this lock' USING ERRCODE = 'CL002';
    RETURN NULL;
END $$;

-- A write that leaves a hold shares the gate until it commits, so a session that closes the gate
-- then reads it. The key is caslock_gate(), written out since this runs for every write.
IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = '"caslock_locks"'::regclass
                                        AND tgname = 'caslock_gate' AND tgenabled = 'A') THEN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = '"caslock_locks"'::regclass
                                            AND tgname = 'caslock_gate') THEN
        CREATE TRIGGER caslock_gate BEFORE INSERT OR UPDATE ON "caslock_locks" FOR EACH ROW
        WHEN ((NEW.expires_at > 0 OR strpos(NEW.claims, '"s":') > 0)
              AND NOT pg_try_advisory_xact_lock_shared(
                  hashtextextended(NEW.name, '"caslock_locks"'::regclass::oid::bigint)))
        EXECUTE FUNCTION caslock_keep_out();
    END IF;
    ALTER TABLE "caslock_locks" ENABLE ALWAYS TRIGGER caslock_gate;
END IF;
