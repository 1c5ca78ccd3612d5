// What the alarms share.
#pragma once

#include <caslock/admin.hpp>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace caslock::alarms {

/// A mistyped table must not pass for an empty one.
inline void require_table(const Admin& admin) {
    if (const auto table = admin.table(); !table.exists) {
        throw Error{ErrorKind::table, "the table " + table.name +
                                          " does not exist: check its name and the database, or "
                                          "run `caslock init`"};
    }
}

/// How long someone has been working under the hold; zero if nobody is.
inline Duration working_age(const HoldInfo& hold, Time now) {
    if (!hold.active || hold.state == HoldState::min_hold) return {};
    return std::max(now - hold.acquired_at, Duration{});
}

/// The age of the oldest firing that no success has followed; zero if there is none.
inline Duration lateness(const JobInfo& job, Time now) {
    return now - job.late_since.value_or(now);
}

/// Keeps the `limit` items of highest `rank`, in falling order. Of equals, the earliest stay.
template <class Item, class Rank>
void keep_top(std::vector<Item>& top, Item item, std::size_t limit, Rank rank) {
    const auto place =
        std::upper_bound(top.begin(), top.end(), item,
                         [&](const Item& a, const Item& b) { return rank(a) > rank(b); });
    top.insert(place, std::move(item));
    if (top.size() > limit) top.pop_back();
}

}  // namespace caslock::alarms
