// The mark of a job that runs once in each period: a row that holds the start of its last success.
//
// Periods are compared with that start, so neither an expiry nor the allowance for several clocks
// decides whether one is done. The row has the form of a released grant with a minimum hold, so
// that every release reads it, and no reaper deletes it before its period is over.
#pragma once

#include "rules/revoke.hpp"

namespace caslock::rules {

/// The notes of marks. Every release writes these.
inline constexpr std::string_view mark_of_success = "succeeded";
inline constexpr std::string_view mark_of_start = "started, and may not be retried";

struct Mark {
    std::string id;
    std::string owner;
    Time started;
    Time period_end;
    std::string note;
};

/// Whether the row marks a job that started at `earliest` or later. A revoked mark does not count.
bool is_marked(const Row& row, Time earliest);

/// revoke(), for a name that may have a mark. Nobody works under a mark, so that ends at once.
std::vector<Grant> revoke_mark(Row& row, Time now, std::span<const Token> tokens,
                               std::string_view reason, Force force);

enum class Marking {
    own,      ///< The row has this mark, and is to be written.
    another,  ///< It has another, from `earliest` or later, which stays.
    in_use,   ///< Someone uses its name as a lock, and that stays.
};

/// For a schedule that has changed: lets the mark of the job that began at `started` last to the
/// end of its period by the new one.
void move_mark_end(Row& row, Time now, Time started, Time period_end);

Marking set_mark(Row& row, Time now, const Mark& mark, Time earliest);

}  // namespace caslock::rules
