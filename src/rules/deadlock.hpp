#pragma once

#include "rules/row.hpp"

#include <map>
#include <span>

namespace caslock::rules {

/// One step of a cycle: `owner` waits for the lock `name`, and so for the next step's owner.
struct Wait {
    std::string owner;
    std::string name;

    bool operator==(const Wait&) const = default;
};

/// By the id of each waiter that closed a cycle: that cycle, starting with it.
using Cycles = std::map<std::string, std::vector<Wait>>;

/// `rows` are all the rows that have waiters, after drop_expired().
///
/// Waits are replayed from the oldest. One that could then never be granted closed a cycle, and is
/// taken out. So every reader picks the same victims, one for each cycle, and none for a chain.
Cycles find_deadlocks(std::span<const Row> rows, Time now);

struct Waits {
    Cycles cycles{};
    /// The owners of the holds that others wait for.
    std::vector<std::string> blocking{};
};

/// The same for rows as they were read, by the client with the tag `alive`. It can take long.
Waits analyse_waits(std::vector<Row> rows, Time now, std::string_view alive);

}  // namespace caslock::rules
