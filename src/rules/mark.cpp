#include "rules/mark.hpp"

#include "rules/queue.hpp"

namespace caslock::rules {
namespace {

bool is_standing_mark(const Grant& grant) {
    return grant.state == State::free && grant.hold_until != Time{};
}

bool is_worked_under(const Grant& grant, Time now) {
    return grant.active(now) && grant.state != State::free;
}

}  // namespace

bool is_marked(const Row& row, Time earliest) {
    return is_standing_mark(row.exclusive) && row.exclusive.since >= earliest;
}

std::vector<Grant> revoke_mark(Row& row, Time now, std::span<const Token> tokens,
                               std::string_view reason, Force force) {
    if (!is_standing_mark(row.exclusive) || !row.shared.empty()) {
        return revoke(row, now, tokens, reason, force);
    }
    auto revoked = revoke(row, now, tokens, reason, Force::now);
    // No clock must find it active again.
    if (!revoked.empty()) row.exclusive.expires_at = {};
    return revoked;
}

void move_mark_end(Row& row, Time now, Time started, Time period_end) {
    auto& grant = row.exclusive;
    if (!is_standing_mark(grant) || grant.since != started || grant.hold_until == period_end)
        return;
    grant.token = next_version(row, now);  // No write may revive a grant that has expired.
    grant.hold_until = grant.expires_at = period_end;
    bump_version(row, now);
}

Marking set_mark(Row& row, Time now, const Mark& mark, Time earliest) {
    if (row.exclusive.id == mark.id) {
        // Its write was in doubt. It may be visible here, and yet not on the synchronous standby.
        bump_version(row, now);
        return Marking::own;
    }
    if (is_marked(row, earliest)) return Marking::another;
    const auto active = [&](const Grant& grant) { return grant.active(now); };
    if (is_worked_under(row.exclusive, now) || std::ranges::any_of(row.shared, active))
        return Marking::in_use;

    const Claim claim{
        .id = mark.id, .owner = mark.owner, .since = mark.started, .expires_at = mark.period_end};
    row.exclusive = {claim, State::free, next_version(row, now), mark.period_end, mark.note};
    bump_version(row, now);
    return Marking::own;
}

}  // namespace caslock::rules
