-- Adds to a balance, and commits only if the lock is still held. It needs psql 15.
--
--     caslock run accounts.1 -- psql "$CASLOCK_URL" -v accounts=accounts -f fenced_write.sql
\set ON_ERROR_STOP on
\getenv fence CASLOCK_FENCE_SQL
BEGIN;
UPDATE :"accounts" SET balance = balance + 5 WHERE id = 1;
-- With no row, \gset is an error.
:fence \gset
COMMIT;
