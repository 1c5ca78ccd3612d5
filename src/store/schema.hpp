// Finding the table, or creating it.
#pragma once

#include "store/connection.hpp"

namespace caslock::store {

inline constexpr int format_version = 1;

struct Schema {
    std::string table;
    std::string ddl;
    bool may_create;
};

enum class Need { table, table_and_view };

/// Sends DDL only if something is missing, and is safe when many do so at once. Returns whether it
/// did. Throws Error `table` if that fails or the format is newer, and otherwise Failure.
bool ensure_schema(Connection& connection, const Schema& schema, Need need, Instant deadline);

}  // namespace caslock::store
