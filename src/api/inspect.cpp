#include "api/inspect.hpp"

#include "api/owner.hpp"
#include "rules/queue.hpp"

#include <caslock/once.hpp>

#include <array>

namespace caslock {

std::string_view to_string(HoldState state) noexcept {
    constexpr std::array names{"held", "detached", "revoked", "min-hold", "expired"};
    return names[static_cast<std::size_t>(state)];
}

std::string_view to_string(Mode mode) noexcept {
    return mode == Mode::shared ? "shared" : "exclusive";
}

bool is_mark(const LockInfo& lock, const HoldInfo& hold) noexcept {
    return hold.state == HoldState::min_hold && hold.mode == Mode::exclusive &&
           lock.name.ends_with(once_suffix);
}

namespace detail {
namespace {

HoldState state_of(const rules::Grant& grant, Time now) {
    if (grant.state == rules::State::revoked) return HoldState::revoked;
    if (!grant.active(now)) return HoldState::expired;
    if (grant.state == rules::State::free) return HoldState::min_hold;
    return grant.state == rules::State::detached ? HoldState::detached : HoldState::held;
}

void add_sessions(LockInfo& info, const Snapshot& seen) {
    for (const auto& session : seen.sessions) {
        const auto since = std::min(session.since, seen.now);
        if (session.state == store::SqlSession::State::held) {
            info.holds.push_back({.owner = session.owner(),
                                  .owner_id = session.pid,
                                  .active = true,
                                  .acquired_at = since,
                                  .expires_at = seen.now,
                                  .note = session.note,
                                  .sql_session = true});
        } else {
            const auto place =
                std::ranges::upper_bound(info.waiters, since, {}, &WaiterInfo::since);
            info.waiters.insert(place, {.owner = session.owner(), .since = since});
        }
    }
}

}  // namespace

HoldInfo to_hold_info(const rules::Grant& grant, Time now) {
    // A shared hold is dated by its token, which may be a little ahead of the clock.
    const auto since = grant.mode == Mode::shared ? std::min(grant.since, now) : grant.since;
    return {grant.owner,          owner_id_of(grant.owner),
            state_of(grant, now), grant.active(now),
            grant.mode,           grant.limit,
            grant.token,          since,
            grant.expires_at,     grant.note};
}

LockInfo to_lock_info(const Snapshot& seen) {
    LockInfo info{.name = seen.row.name, .now = seen.now, .damage = seen.damage};
    for (const auto* grant : rules::grants(seen.row)) {
        if (grant->state == rules::State::free && !grant->active(seen.now)) continue;
        auto hold = to_hold_info(*grant, seen.now);
        if (grant->id.empty()) {
            // The evidence of a shared hold that was revoked, which may still be there itself.
            if (std::ranges::count(seen.row.shared, hold.token, &rules::Grant::token) > 0) continue;
            if (hold.expires_at == Time{}) {
                hold.mode = Mode::shared;
                hold.expires_at = seen.row.modified;
            }
        }
        info.holds.push_back(std::move(hold));
    }
    auto current = seen.row;
    rules::drop_expired(current, seen.now);
    for (const auto& claim : current.queue) {
        info.waiters.insert(
            info.waiters.end(), claim.run_length,
            {claim.owner, claim.mode, claim.limit, std::min(claim.since, seen.now), claim.note});
    }
    add_sessions(info, seen);
    return info;
}

void for_each_window(
    Core& core, std::string_view prefix,
    const std::function<bool(const store::Window&, const std::vector<Snapshot>&)>& visit) {
    std::optional<store::Window> window;
    const auto next_window = [&](store::Store& store, Call call) {
        return store.window(prefix, window ? &*window : nullptr, call);
    };
    while ((window = core.call_store({}, next_window))) {
        for (auto rest = *window;;) {
            const auto rows = core.call_store(
                {}, [&](store::Store& store, Call call) { return store.scan(rest, call); });
            const bool full = rows.size() == store::page_rows;
            const auto last = full ? rows.back().row.name : rest.last;
            if (!visit({rest.prefix, rest.first, last}, rows)) return;
            if (last == rest.last) break;
            rest.first = store::name_after(last);
        }
    }
}

}  // namespace detail
}  // namespace caslock
