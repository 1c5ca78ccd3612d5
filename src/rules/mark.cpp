#include "rules/mark.hpp"

#include "rules/queue.hpp"

namespace caslock::rules {

bool is_marked(const Row& row, Time earliest) {
    const auto& grant = row.exclusive;
    return grant.state == State::free && grant.hold_until != Time{} && grant.since >= earliest;
}

bool has_mark(const Row& row) {
    return row.exclusive.state == State::free && row.exclusive.hold_until != Time{} &&
           row.shared.empty();
}

void end_mark(Row& row) { row.exclusive.expires_at = row.exclusive.hold_until = {}; }

Marking set_mark(Row& row, Time now, const Mark& mark, Time earliest) {
    if (row.exclusive.id == mark.id) {
        // Its write was in doubt. It may be visible here, and yet not on the synchronous standby.
        bump_version(row, now);
        return Marking::own;
    }
    if (is_marked(row, earliest)) return Marking::another;
    // A mark that was revoked was granted to nobody, and its minimum hold tells it from a lease.
    const auto& old = row.exclusive;
    const bool is_mark = !old.open() && old.hold_until == old.expires_at;
    const auto active = [&](const Grant& grant) { return grant.active(now); };
    if ((active(old) && !is_mark) || std::ranges::any_of(row.shared, active))
        return Marking::in_use;

    const Claim claim{
        .id = mark.id, .owner = mark.owner, .since = mark.started, .expires_at = mark.period_end};
    row.exclusive = {claim, State::free, next_version(row, now), mark.period_end, mark.note};
    bump_version(row, now);
    return Marking::own;
}

}  // namespace caslock::rules
