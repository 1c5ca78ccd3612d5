// Reads a balance, waits for an amount on standard input, and writes the sum. However long it
// pauses in between, it cannot overwrite the work of a later holder. The accounts must be in the
// lock's database.
//
//     sqlite3 bank.db 'CREATE TABLE accounts (id, balance); INSERT INTO accounts VALUES (1, 100)'
//     echo 5 | fenced_write sqlite:bank.db sqlite3 'db=bank.db timeout=10'
#include <caslock/soci.hpp>

#include <soci/soci.h>

#include <iostream>

int main(int argc, char** argv) try {
    if (argc != 4) throw std::invalid_argument{"usage: fenced_write URL SOCI_BACKEND SOCI_OPTIONS"};
    caslock::Client client{argv[1]};
    soci::session sql{argv[2], argv[3]};

    auto lock = client.acquire("accounts.1");
    int balance = 0;
    sql << "SELECT balance FROM accounts WHERE id = 1", soci::into(balance);
    std::cout << "balance " << balance << ", add: " << std::flush;
    int amount = 0;
    if (!(std::cin >> amount)) throw std::invalid_argument{"the amount must be a number"};
    balance += amount;

    soci::transaction work{sql};
    sql << "UPDATE accounts SET balance = :balance WHERE id = 1", soci::use(balance);
    caslock::fence(sql, lock);  // Throws if the lock is lost, and the transaction rolls back.
    work.commit();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
