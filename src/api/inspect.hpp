// Rows as operators see them.
#pragma once

#include "api/access.hpp"

#include <caslock/admin.hpp>

namespace caslock::detail {

HoldInfo to_hold_info(const rules::Grant& grant, Time now);
LockInfo to_lock_info(const Snapshot& seen);

/// Calls `visit` with each batch of names and its rows that are not simply free, until it returns
/// false. No connection is tied up meanwhile.
void for_each_window(
    Core& core, std::string_view prefix,
    const std::function<bool(const store::Window&, const std::vector<Snapshot>&)>& visit);

}  // namespace caslock::detail
