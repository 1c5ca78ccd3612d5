-- lower() depends on the locale. These ranges are those of the library.
EXECUTE (
    SELECT format($$CREATE OR REPLACE FUNCTION caslock_lower(text) RETURNS text
                    LANGUAGE sql IMMUTABLE AS %L$$,
                  format('/* caslock */ SELECT translate($1, %L, %L)',
                         string_agg(chr(letter), ''), string_agg(chr(letter + shift), '')))
    FROM (VALUES @lower_case) AS ranges(first, last, step, shift),
         generate_series(first, last, step) AS letter);

-- Says why a name cannot be used, or gives NULL for a NULL where the flavour allows that.
CREATE OR REPLACE FUNCTION caslock_refuse_name(given text) RETURNS text
LANGUAGE plpgsql AS $$ /* caslock */
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'a standby keeps no locks: use the primary' USING ERRCODE = '25006';
    ELSIF given IS NULL AND caslock_flavour() = 'opengauss' THEN
        RETURN NULL;
    END IF;
    RAISE 'the user lock name %: give 1 to 64 characters',
        CASE WHEN given IS NULL THEN 'is NULL' WHEN length(given) = 0 THEN 'is empty'
             ELSE 'has ' || length(given) || ' characters' END USING ERRCODE = '22023';
END $$;

-- The name as the table has it.
CREATE OR REPLACE FUNCTION caslock_name(given text) RETURNS text
LANGUAGE sql AS $$ /* caslock */
    SELECT CASE WHEN (length(given) BETWEEN 1 AND 64) IS NOT TRUE OR pg_is_in_recovery()
                THEN caslock_refuse_name(given)
                WHEN caslock_flavour() = 'opengauss' THEN given
                WHEN length(given) = octet_length(given) THEN lower(given COLLATE "C")
                ELSE caslock_lower(given) END
$$;

-- A session has these advisory locks for a name.
--   queue    exclusive   Sessions wait for it in order, and its holder is the first of them.
--   gate     exclusive   No hold can begin in the table.
--   gate     shared      The session has the lock.
--   pieces   shared      They spell the name, since a table cannot show it before a COMMIT.
-- The keys must never change, since the trigger and the locks outlast a new installation.
CREATE OR REPLACE FUNCTION caslock_hash(text) RETURNS bigint
LANGUAGE sql STABLE AS $$ /* caslock */
    SELECT hashtextextended($1 COLLATE "C", '"caslock_locks"'::regclass::oid::bigint)
$$;

CREATE OR REPLACE FUNCTION caslock_gate(name text) RETURNS bigint
LANGUAGE sql STABLE AS $$ /* caslock */ SELECT caslock_hash(name) $$;

CREATE OR REPLACE FUNCTION caslock_queue(hex text) RETURNS bigint
LANGUAGE sql STABLE AS $$ /* caslock */ SELECT ~caslock_hash(hex) $$;

CREATE OR REPLACE FUNCTION caslock_hex(name text) RETURNS text
LANGUAGE sql STABLE AS $$ /* caslock */ SELECT encode(convert_to(name, 'UTF8'), 'hex') $$;

-- The 11 digits after `done`, behind 20 bits of a hash of those before them. So names that begin
-- alike share pieces, and a reader can find each piece from what it has read.
CREATE OR REPLACE FUNCTION caslock_piece(hex text, done integer) RETURNS bigint
LANGUAGE sql STABLE AS $$ /* caslock */
    SELECT (caslock_hash(left(hex, done)) & (-1::bigint << 44))
           | ('x' || substr(hex, done + 1, 11))::bit(44)::bigint
$$;

-- These take the next piece, or release the last, and give how many digits are spelled then.
CREATE OR REPLACE FUNCTION caslock_spell(hex text, spelled integer) RETURNS integer
LANGUAGE sql AS $$ /* caslock */
    SELECT CASE WHEN pg_try_advisory_lock_shared(caslock_piece(hex, spelled)) IS NOT NULL
                THEN spelled + 11 END
$$;

CREATE OR REPLACE FUNCTION caslock_unspell(hex text, spelled integer) RETURNS integer
LANGUAGE sql AS $$ /* caslock */
    SELECT CASE WHEN pg_advisory_unlock_shared(caslock_piece(hex, (spelled - 1) / 11 * 11))
                     IS NOT NULL THEN (spelled - 1) / 11 * 11 END
$$;
