#include "rules/revoke.hpp"

#include "rules/grant.hpp"
#include "rules/queue.hpp"

#include <caslock/text.hpp>

#include <algorithm>

namespace caslock::rules {
namespace {

// A shared claim vanishes when it ends, but the exclusive columns are idle and can outlast it.
void keep_evidence(Row& row, const Grant& revoked) {
    const Claim ended{.owner = revoked.owner, .since = revoked.since};
    row.exclusive = {ended, State::revoked, revoked.token, Time{}, revoked.note};
}

}  // namespace

std::vector<Grant> revoke(Row& row, Time now, std::span<const Token> tokens,
                          std::string_view reason, Force force) {
    drop_expired(row, now);
    std::vector<Grant> revoked;
    for (auto* grant : grants(row)) {
        if (!grant->active(now) || std::ranges::count(tokens, grant->token) == 0) continue;
        if (grant->state != State::revoked || !reason.empty()) grant->note = reason;
        grant->state = State::revoked;
        if (force == Force::now) {
            grant->hold_until = {};
            grant->expires_at = now;
        }
        revoked.push_back(*grant);
    }
    if (revoked.empty()) return revoked;
    if (revoked.back().mode == Mode::shared) keep_evidence(row, revoked.back());
    bump_version(row, now);
    return revoked;
}

Reaping reap(Row& row, Time now, Duration held_longer) {
    const auto claims_before = row.shared.size() + row.queue.size();
    Reaping reaping{.freed = drop_expired(row, now), .revoked = {}};
    if (row.exclusive.open() && !row.exclusive.active(now)) {
        reaping.freed.push_back(row.exclusive);
        end_grant(row.exclusive, now);
    }
    if (!reaping.freed.empty() || row.shared.size() + row.queue.size() < claims_before) {
        bump_version(row, now);
    }

    std::vector<Token> too_old;
    for (const auto* grant : grants(row)) {
        if (grant->open() && now - grant->since > held_longer) {
            reaping.revoked.push_back(*grant);
            too_old.push_back(grant->token);
        }
    }
    if (!too_old.empty()) {
        revoke(row, now, too_old, "reaped: held longer than " + format_duration(held_longer),
               Force::at_lease_end);
    }
    return reaping;
}

}  // namespace caslock::rules
