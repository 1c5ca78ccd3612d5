IF NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
   OR current_setting('server_version_num')::integer < 110000
   OR current_setting('server_encoding') <> 'UTF8' THEN
    RAISE 'the functions need a UTF-8 database, and the advisory locks of PostgreSQL 11 or later: '
          'use the library or the command here' USING ERRCODE = 'CL003';
END IF;

FOR routine IN
    SELECT oid::regprocedure FROM pg_proc
    WHERE pronamespace IN (home, 'pg_catalog'::regnamespace) AND prosrc NOT LIKE '%/* caslock */%'
      AND proname = ANY (@names)
LOOP
    RAISE 'the function % was not made by caslock: drop or rename it, or keep the table in '
          'another schema', routine USING ERRCODE = 'CL003';
END LOOP;

IF to_regproc('caslock_flavour') IS NOT NULL THEN
    installed_flavour := caslock_flavour();
END IF;
flavour := COALESCE(flavour, installed_flavour, 'mysql');
IF flavour <> installed_flavour THEN
    -- So that no session gets a lock after the check.
    LOCK TABLE "caslock_locks";
    IF EXISTS (SELECT FROM caslock_sessions()) THEN
        RAISE 'sessions hold or await locks in the flavour %: change it when they have let go',
            installed_flavour USING ERRCODE = 'CL003';
    END IF;
END IF;

EXECUTE format($$CREATE OR REPLACE FUNCTION caslock_flavour() RETURNS text
                 LANGUAGE sql IMMUTABLE AS %L$$, format('/* caslock */ SELECT text %L', flavour));
