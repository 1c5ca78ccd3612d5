// What a holder does to its grant. See rules/acquire.hpp for how a rule is applied.
#pragma once

#include "rules/row.hpp"

#include <map>

namespace caslock::rules {

/// What a rule found of a grant.
enum class GrantStatus {
    held,
    revoked,  ///< But still keeps others out.
    gone,     ///< Released, expired, freed by force, or replaced.
};

GrantStatus status_of(const Row& row, Time now, std::string_view id);

/// Never shortens a hold, and never revives one.
GrantStatus renew(Row& row, Time now, std::string_view id, Duration lease);

/// The same for many grants, each with its lease, in one pass. Leaves in `leases` those that were
/// held.
void renew_all(Row& row, Time now, std::map<std::string_view, Duration>& leases);

/// Raises the minimum hold to `duration` from now.
GrantStatus keep_for(Row& row, Time now, std::string_view id, Duration duration);

GrantStatus release(Row& row, Time now, std::string_view id);

/// The time from which the write of `next` would revive a grant of `before`, and so must not land.
Time revives_at(const Row& before, const Row& next);

/// Ends a grant, but not before its minimum hold. A revoked one stays so, as evidence.
void end_grant(Grant& grant, Time now);

}  // namespace caslock::rules
