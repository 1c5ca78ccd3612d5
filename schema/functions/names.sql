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

CREATE OR REPLACE FUNCTION caslock_pieces(hex text) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$ /* caslock */
DECLARE
    pieces bigint[] := '{}';
BEGIN
    FOR done IN 0 .. COALESCE(length(hex), 0) - 1 BY 11 LOOP
        pieces := pieces || caslock_piece(hex, done);
    END LOOP;
    RETURN pieces;
END $$;

-- These take one hold for the session, or give it back. The server looks for a cancel only between
-- statements, so each is one expression, with a call for every piece that a name can have. Short
-- names have an expression of their own, since each transaction prepares it anew.
EXECUTE (
    WITH calls(most, list) AS (
        SELECT most, string_agg('%1$s(pieces[' || i || '])', ', ' ORDER BY i)
        FROM (VALUES (4), (12), (47)) AS sizes(most), generate_series(1, most) AS i GROUP BY most)
    SELECT format($$CREATE OR REPLACE FUNCTION caslock_take(gate bigint, queue bigint, pieces bigint[])
                    RETURNS boolean LANGUAGE plpgsql AS %L;
                    CREATE OR REPLACE FUNCTION caslock_give(gate bigint, queue bigint, pieces bigint[])
                    RETURNS boolean LANGUAGE plpgsql AS %L$$,
                  format(body, 'pg_try_advisory_lock_shared', 'pg_try_advisory_lock'),
                  format(body, 'pg_advisory_unlock_shared', 'pg_advisory_unlock'))
    FROM (SELECT '/* caslock */ BEGIN CASE' || string_agg(
              ' WHEN cardinality(pieces) <= ' || most || ' THEN RETURN'
              ' %1$s(gate) AND %2$s(gate) AND %2$s(queue) AND num_nonnulls(' || list || ') > 0;',
              '' ORDER BY most) || ' END CASE; END'
          FROM calls) AS generated(body));

-- Takes the pieces until the end of the transaction, or of the block that is rolled back.
CREATE OR REPLACE FUNCTION caslock_borrow(pieces bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$ /* caslock */
DECLARE
    piece bigint;
    taken boolean;
BEGIN
    FOREACH piece IN ARRAY pieces LOOP
        taken := pg_try_advisory_xact_lock_shared(piece);
    END LOOP;
    RETURN true;
END $$;
