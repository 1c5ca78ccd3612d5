// Between a row's columns and its value.
#pragma once

#include "store/sql/statement.hpp"

namespace caslock::store {

inline std::int64_t micros(Time time) { return time.time_since_epoch().count(); }

/// Takes the columns of queries.hpp. What does not make a valid row is reported as damage.
Snapshot to_snapshot(std::span<Cell> cells);

/// For Op::fence_read: its name as a parameter, and its text columns as they are stored.
CASLOCK_FOR_DRIVERS std::string to_hex(std::string_view bytes);
void decode_hex(std::span<Cell> cells);

/// For Op::swap. They refer to `row` and `claims`.
Parameters to_parameters(const rules::Row& row, std::string_view claims);

}  // namespace caslock::store
