#pragma once

#include "connection.hpp"

namespace caslock::sql {

/// Defines the scalar functions.
void add_functions(const std::shared_ptr<Connection>& connection);

/// Defines GET_ALL_LOCKS().
void add_all_locks_table(const std::shared_ptr<Connection>& connection);

}  // namespace caslock::sql
