#pragma once

#include "rules/row.hpp"

#include <span>

namespace caslock::rules {

/// One step of a cycle: `owner` waits for the lock `name`, and so for the next step's owner.
struct Wait {
    std::string owner;
    std::string name;

    bool operator==(const Wait&) const = default;
};

/// The cycle that the waiter `id` closed, starting with it; empty if it closed none. `rows` are
/// all the rows that have waiters, after drop_expired().
///
/// Waits are replayed from the oldest. One that could then never be granted closed a cycle, and is
/// taken out. So every reader picks the same victims, one for each cycle, and none for a chain.
std::vector<Wait> find_deadlock(std::span<const Row> rows, Time now, std::string_view id);

}  // namespace caslock::rules
