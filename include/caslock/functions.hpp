// The GET_LOCK family as functions inside PostgreSQL, for an application's own connections.
//
// A lock that an SQL session takes with them is the lock of that name in the Client's table: each
// side keeps the other out. They live in the table's schema, which can have one such set.
#pragma once

#include <caslock/user_locks.hpp>

namespace caslock {

/// Creates the table if it is missing. Then it installs or updates all the functions, or none. Safe
/// beside live traffic. With no flavour it keeps the one installed, at first `mysql`.
///
/// Throws `invalid` unless the database is PostgreSQL. Throws `refused` if the user does not own
/// the table, if a function of one of these names is somebody else's, if the flavour would change
/// while a session holds a lock, or if the URL is that of a pooler in transaction mode.
CASLOCK_API void install_functions(Client& client, std::optional<Flavour> flavour = {});
/// Harmless if they are not installed. Throws `refused` while a session holds or awaits a lock, and
/// `table` if there is no table.
CASLOCK_API void remove_functions(Client& client);

/// The statements that those two send, for a table that exists.
[[nodiscard]] CASLOCK_API std::string install_functions_sql(
    std::string_view table = "caslock_locks", std::optional<Flavour> flavour = {});
[[nodiscard]] CASLOCK_API std::string remove_functions_sql(
    std::string_view table = "caslock_locks");

}  // namespace caslock
