// Many replicas start at once. One migrates the schema while the others wait, and none serves
// before the schema is ready.
//
//     schema_migration sqlite:app.db sqlite3 'db=app.db timeout=10'
#include <caslock/caslock.hpp>

#include <soci/soci.h>

#include <iostream>

namespace {

void migrate(soci::session& sql) {
    sql << "CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)";
    int version = 0;
    sql << "SELECT coalesce(max(version), 0) FROM migrations", soci::into(version);
    if (version >= 1) return;

    std::cout << "migrating to version 1\n";
    sql << "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT)";
    sql << "INSERT INTO migrations VALUES (1)";
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 4) {
        throw std::invalid_argument{"usage: schema_migration URL SOCI_BACKEND SOCI_OPTIONS"};
    }
    caslock::Client client{argv[1]};

    // The lease is renewed in the background, however long the migration takes.
    auto lock = client.acquire("schema", {.note = "migrating"});
    soci::session sql{argv[2], argv[3]};
    migrate(sql);  // It reads the version under the lock: another replica may have gone first.
    lock.release();

    std::cout << "serving\n";
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
