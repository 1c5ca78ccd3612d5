#include "rules/acquire.hpp"

#include "rules/grant.hpp"
#include "rules/queue.hpp"

#include <algorithm>

namespace caslock::rules {
namespace {

Claim claim_of(const Request& request, Time since, Time expires_at) {
    return {request.id, request.owner, request.mode, request.limit, since, expires_at};
}

Token grant(Row& row, Time now, const Request& request) {
    row.version = std::max(row.version, request.token_above);
    const Grant granted{claim_of(request, now, now + std::max(request.lease, request.min_hold)),
                        request.detached ? State::detached : State::held, next_version(row, now),
                        request.min_hold > Duration{} ? now + request.min_hold : Time{},
                        request.note};
    if (request.mode == Mode::exclusive) {
        row.exclusive = granted;
    } else {
        // Wiped, so that a renewal that was sent before the expiry cannot revive it.
        row.exclusive = {};
        row.shared.push_back(granted);
    }
    bump_version(row, now);
    return granted.token;
}

}  // namespace

bool enqueue(Row& row, Time now, const Request& request, IfBusy if_busy) {
    const auto room = if_busy == IfBusy::queue_as_holder ? max_holders_queue : max_queue_length;
    if (row.queue.size() >= room) return false;
    // The version orders arrivals even when the clock does not.
    const Time since{Duration{next_version(row, now)}};
    row.queue.push_back({claim_of(request, since, now + waiter_lease)});
    row.queue.back().note = request.note;
    bump_version(row, now);
    return true;
}

Attempt acquire(Row& row, Time now, const Request& request, IfBusy if_busy) {
    auto lapsed = drop_expired(row, now, client_tag(request.id));
    if (const auto* own = find_grant(row, request.id); own != nullptr && own->active(now)) {
        const auto token = own->token;
        std::erase_if(row.queue, [&](const Waiter& waiter) { return waiter.id == request.id; });
        const auto min_hold_left = own->since + request.min_hold - now;
        if (request.min_hold > Duration{} && min_hold_left > Duration{}) {
            keep_for(row, now, request.id, min_hold_left);
        }
        if (renew(row, now, request.id, request.lease) == GrantStatus::held)
            return {.token = token};
        withdraw(row, now, request.id);
    }

    const auto place = std::ranges::find(row.queue, request.id, &Waiter::id);
    const auto position = static_cast<std::size_t>(place - row.queue.begin());
    const bool queued = place != row.queue.end();

    if (admits(row, now, request.mode, request.limit, position)) {
        if (queued) row.queue.erase(place);
        if (row.exclusive.open()) lapsed.push_back(row.exclusive);
        std::erase_if(lapsed, [&](const Grant& old) { return old.id == request.id; });
        return {.token = grant(row, now, request), .taken_over = std::move(lapsed)};
    }
    if (if_busy == IfBusy::leave) {
        withdraw(row, now, request.id);
        return {};
    }
    if (!queued) {
        if (!enqueue(row, now, request, if_busy)) return {};
    } else if (place->expires_at < now + waiter_lease / 2) {
        place->expires_at = now + waiter_lease;
        bump_version(row, now);
    }
    return {.position = position};
}

void withdraw(Row& row, Time now, std::string_view id) {
    drop_expired(row, now, client_tag(id));
    if (std::erase_if(row.queue, [&](const Waiter& waiter) { return waiter.id == id; }) > 0) {
        bump_version(row, now);
    }
    if (auto* own = find_grant(row, id); own != nullptr && own->active(now)) {
        own->hold_until = {};
        end_grant(*own, now);
        bump_version(row, now);
    }
}

}  // namespace caslock::rules
