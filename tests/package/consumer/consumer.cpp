// Takes a lock in the database that its argument names, and fences a transaction on locks.db.
#include <caslock/soci.hpp>

#include <soci/session.h>

#include <iostream>

int main(int /*argc*/, char** argv) try {
    caslock::Client client{argv[1]};
    const auto lock = client.acquire("consumer");

    soci::session sql{"sqlite3", "db=locks.db timeout=60"};
    sql.begin();
    caslock::fence(sql, lock);
    sql.commit();
    std::cout << "holding " << lock.name() << '\n';
} catch (const caslock::Error& error) {
    std::cout << (error.kind() == caslock::ErrorKind::invalid ? "invalid: " : "failed: ")
              << error.what() << '\n';
}
