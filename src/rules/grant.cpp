#include "rules/grant.hpp"

#include "rules/queue.hpp"

#include <algorithm>
#include <utility>

namespace caslock::rules {

GrantStatus status_of(const Row& row, Time now, std::string_view id) {
    const auto* grant = find_grant(row, id);
    if (grant == nullptr || !grant->active(now) || grant->state == State::free) {
        return GrantStatus::gone;
    }
    return grant->state == State::revoked ? GrantStatus::revoked : GrantStatus::held;
}

GrantStatus renew(Row& row, Time now, std::string_view id, Duration lease) {
    const auto found = status_of(row, now, id);
    std::map<std::string_view, Duration> leases{{id, lease}};
    renew_all(row, now, leases);
    return found;
}

void renew_all(Row& row, Time now, std::map<std::string_view, Duration>& leases) {
    auto asked = std::exchange(leases, {});
    for (auto* grant : grants(row)) {
        const auto lease = asked.find(grant->id);
        if (lease == asked.end() || !grant->open() || !grant->active(now)) continue;
        grant->expires_at = std::max(grant->expires_at, now + lease->second);
        leases.insert(asked.extract(lease));
    }
    if (leases.empty()) return;
    drop_expired(row, now);
    bump_version(row, now);
}

GrantStatus keep_for(Row& row, Time now, std::string_view id, Duration duration) {
    const auto found = status_of(row, now, id);
    if (found != GrantStatus::held) return found;
    auto& grant = *find_grant(row, id);
    grant.hold_until = std::max(grant.hold_until, now + duration);
    grant.expires_at = std::max(grant.expires_at, grant.hold_until);
    drop_expired(row, now);
    bump_version(row, now);
    return found;
}

GrantStatus release(Row& row, Time now, std::string_view id) {
    const auto found = status_of(row, now, id);
    const auto* grant = find_grant(row, id);
    // One that expired is marked too, so that it raises no alarm.
    if (grant == nullptr || (found == GrantStatus::gone && !grant->open())) return found;
    drop_expired(row, now);
    if (auto* left = find_grant(row, id)) end_grant(*left, now);
    bump_version(row, now);
    return found;
}

Time revives_at(const Row& before, const Row& next) {
    auto first = Time::max();
    const auto compare = [&](const Grant& old, const Grant& grant) {
        if (grant.token == old.token && grant.expires_at > old.expires_at) {
            first = std::min(first, old.expires_at);
        }
    };
    compare(before.exclusive, next.exclusive);
    // Both are in the order of their grants.
    auto old = before.shared.begin();
    for (const auto& grant : next.shared) {
        old = std::ranges::find(old, before.shared.end(), grant.token, &Grant::token);
        if (old != before.shared.end()) compare(*old, grant);
    }
    return first;
}

void end_grant(Grant& grant, Time now) {
    if (grant.state == State::revoked) {
        grant.expires_at = std::min(grant.expires_at, std::max(grant.hold_until, now));
    } else {
        // Not `now`: the lock must stay free if the clock steps back.
        grant.expires_at = std::min(grant.expires_at, grant.hold_until);
        grant.state = State::free;
    }
}

}  // namespace caslock::rules
