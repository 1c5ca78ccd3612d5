-- The old procedure. It gives 1 when it has made the deposit, and 0 once the account has moved.
CREATE PROCEDURE deposit(amount INT, OUT done INT)
BEGIN
    DECLARE old_balance INT;
    IF COALESCE(GET_LOCK('account', 60), 0) <> 1 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'the account is busy';
    END IF;
    SET old_balance = (SELECT balance FROM account);
    UPDATE account SET balance = old_balance + amount;
    SET done = old_balance IS NOT NULL;
    DO RELEASE_LOCK('account');
END
