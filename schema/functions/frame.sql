-- The GET_LOCK family for PostgreSQL. This is one statement, so it is done whole or not at all.
DO $install$
DECLARE
    caller_settings text[] := ARRAY[current_setting('search_path'), current_setting('lock_timeout')];
    home oid := (SELECT typnamespace FROM pg_type WHERE oid = pg_typeof(NULL::@table));
    flavour text := @flavour;
    installed_flavour text;
    routine text;
BEGIN
-- The functions keep this path, whatever their caller has.
PERFORM set_config('search_path', home::regnamespace || ', pg_temp', true);
PERFORM pg_advisory_xact_lock(hashtext('caslock'), hashtext('functions in ' || home));
-- Renewals queue behind a wait for the table, so it must be short.
PERFORM set_config('lock_timeout', '250ms', true);

FOR routine IN
    SELECT proargtypes[0]::regtype FROM pg_proc
    WHERE pronamespace = home AND proname = 'caslock_is_idle' AND prosrc LIKE '%/* caslock */%'
      AND proargtypes[0] <> pg_typeof(NULL::"caslock_locks")
LOOP
    RAISE 'the functions in the schema % belong to the table %: name that table, or keep this one '
          'in another schema', home::regnamespace, routine USING ERRCODE = 'CL003';
END LOOP;

@body
PERFORM set_config('search_path', caller_settings[1], true),
        set_config('lock_timeout', caller_settings[2], true);
EXCEPTION WHEN insufficient_privilege THEN
    RAISE '%: connect as the owner of the table and the functions, with CREATE on their schema',
        SQLERRM USING ERRCODE = 'CL003';
END
$install$;
