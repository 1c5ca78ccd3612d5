// Between a row's columns and its value.
#pragma once

#include "store/sql/statement.hpp"

namespace caslock::store {

/// Takes the name, rules::columns and the clock. With no name, the row is missing.
Snapshot to_snapshot(std::span<Cell> cells);

/// For Op::fence_read: its name as a parameter, and its text columns as they are stored.
CASLOCK_FOR_DRIVERS std::string to_hex(std::string_view bytes);
void decode_hex(std::span<Cell> cells);

}  // namespace caslock::store
