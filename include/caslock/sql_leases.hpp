// Routines inside PostgreSQL, MySQL or MariaDB, with which any driver can take the table's locks.
//
// They keep nothing on a connection. They live in the table's schema, which can have one such set.
#pragma once

#include <caslock/caslock.hpp>

namespace caslock {

/// Creates the table if it is missing. Then it installs the routines, or upgrades them in place.
/// They take ClientOptions::max_clock_skew if it is given, and otherwise keep the one they have.
///
/// Throws `invalid` on SQLite. Throws `refused` if the user may not create routines, or if one of
/// these names is somebody else's or serves another table.
CASLOCK_API void install_sql_leases(Client& client);
/// Harmless if they are not installed. The locks that they have granted stay until they expire.
CASLOCK_API void remove_sql_leases(Client& client);

/// The same as scripts, for a table that exists. `dialect` is as for schema().
[[nodiscard]] CASLOCK_API std::string install_sql_leases_sql(
    std::string_view dialect, std::string_view table = "caslock_locks",
    std::optional<Duration> max_clock_skew = {});
[[nodiscard]] CASLOCK_API std::string remove_sql_leases_sql(
    std::string_view dialect, std::string_view table = "caslock_locks");

}  // namespace caslock
