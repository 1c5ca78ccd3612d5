-- The same procedure, with the same calls. It commits before it releases, as MySQL does by itself.
CREATE PROCEDURE deposit(amount integer) LANGUAGE plpgsql AS $$
DECLARE
    old_balance integer;
BEGIN
    IF COALESCE(GET_LOCK('account', 60), 0) <> 1 THEN
        RAISE 'the account is busy';
    END IF;
    old_balance := (SELECT balance FROM account);
    UPDATE account SET balance = old_balance + amount;
    COMMIT;
    PERFORM RELEASE_LOCK('account');
END $$;
