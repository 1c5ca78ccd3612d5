// Tests a history against the guarantees of docs/guarantees.md. It has no I/O and no clock.
#pragma once

#include "history.hpp"

#include <string>

namespace caslock::faults {

enum class Rule {
    exclusion,       ///< Conflicting holds never overlap, and a semaphore keeps its limit.
    rising_tokens,   ///< The tokens of one name rise strictly.
    lease,           ///< A grant arrives unspent; a loss is reported by the deadline, and for good.
    honest_errors,   ///< Busy is never an error, and an error is never reported as busy.
    bounded_calls,   ///< Every call ends in time.
    no_lost_update,  ///< No two commits raise the counter to the same value.
};

std::string_view to_string(Rule rule);

struct Violation {
    Rule rule{};
    /// The records at fault, and the faults of that time.
    std::string evidence{};
};

/// How late a thread that was not paused may be in noticing something, on a busy machine.
inline constexpr Duration scheduling_slack = std::chrono::milliseconds{750};

std::vector<Violation> check(const History& history);

}  // namespace caslock::faults
