// What a holder does to its grant. See rules/acquire.hpp for how a rule is applied.
#pragma once

#include "rules/row.hpp"

namespace caslock::rules {

/// How a grant stood when a rule met it.
enum class Standing {
    held,
    revoked,  ///< But still keeps others out.
    gone,     ///< Released, expired, freed by force, or replaced.
};

Standing standing(const Row& row, Time now, std::string_view id);

/// Never shortens a hold, and never revives one.
Standing renew(Row& row, Time now, std::string_view id, Duration lease);

/// Raises the minimum hold to `duration` from now.
Standing keep_for(Row& row, Time now, std::string_view id, Duration duration);

Standing release(Row& row, Time now, std::string_view id);

/// The time from which the write of `next` would revive a grant of `before`, and so must not land.
Time revives_at(const Row& before, const Row& next);

/// Ends a grant, but not before its minimum hold. A revoked one stays so, as evidence.
void let_go(Grant& grant, Time now);

}  // namespace caslock::rules
