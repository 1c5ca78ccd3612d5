-- This locks the table, so no session gets a lock after the check below.
DROP TRIGGER IF EXISTS caslock_gate ON "caslock_locks";

IF to_regproc('caslock_sessions') IS NOT NULL THEN
    FOR routine IN SELECT pid FROM caslock_sessions() LOOP
        RAISE 'the session % holds or awaits a lock: remove the functions when all have let go',
            routine USING ERRCODE = 'CL003';
    END LOOP;
END IF;

IF to_regclass('"caslock_locks_view"') IS NOT NULL THEN
@view
END IF;

FOR routine IN
    SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = home AND prosrc LIKE '%/* caslock */%'
LOOP
    EXECUTE 'DROP FUNCTION ' || routine;
END LOOP;
