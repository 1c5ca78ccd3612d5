// The entry point of caslock_sql.so.
#include "functions.hpp"

SQLITE_EXTENSION_INIT1

namespace caslock::sql {
namespace {

/// The first that can keep a file's views and triggers from calling us.
constexpr int oldest_sqlite = 3'031'000;

bool is_loaded(sqlite3* db) {
    try {
        const Statement probe{db, "SELECT caslock_last_error()"};
        return true;
    } catch (const HostError& error) {
        if (error.code() != SQLITE_ERROR) throw;
        return false;
    }
}

void load(sqlite3* db) {
    if (sqlite3_libversion_number() < oldest_sqlite) {
        throw std::runtime_error{"the extension needs SQLite 3.31 or later"};
    }
    // Defining the functions again would end the session, and release its locks unasked.
    if (is_loaded(db)) return;

    const auto connection = std::make_shared<Connection>(db);
    add_all_locks_table(connection);
    add_functions(connection);
}

}  // namespace
}  // namespace caslock::sql

/// SQLite derives this name from the file's.
extern "C" CASLOCK_API int sqlite3_caslocksql_init(sqlite3* db, char** message,
                                                   const sqlite3_api_routines* routines) noexcept {
    // Set once: other threads may be using it, and one SQLite cannot serve the handles of another.
    static const auto* const first = sqlite3_api = routines;
    if (first != routines) {
        *message = routines->mprintf(
            "caslock: another copy of SQLite in this process has "
            "loaded the extension: load a copy of the file instead");
        return SQLITE_ERROR;
    }
    return caslock::sql::guarded(message, [&] { caslock::sql::load(db); });
}
