// Rows as operators see them.
#pragma once

#include "client/core.hpp"

#include <caslock/admin.hpp>

namespace caslock::detail {

HoldInfo to_hold_info(const rules::Grant& grant, Time now);
LockInfo to_lock_info(const Snapshot& seen);

/// One database call with retries, as a Core::Visit of its own.
template <class Work>
auto visit_table(Core& core, std::string_view name, Work work) {
    const Core::Visit visit{core};
    return core.table.retrying(name, work);
}

/// Calls `visit` with each batch of names and its rows that are not simply free, until it returns
/// false. No connection is tied up meanwhile.
void for_each_window(
    Core& core, std::string_view prefix,
    const std::function<bool(const store::Window&, const std::vector<Snapshot>&)>& visit);

}  // namespace caslock::detail
