// Random rows, each with an edit and the rule that it stands for. Their times are far from now, so
// that it does not matter when a statement runs.
#pragma once

#include "property.hpp"
#include "rows.hpp"
#include "rules/edits.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"

namespace caslock::test {

enum class EditKind {
    acquire,
    take_turn,
    renew,
    keep_for,
    release,
    join,
    refresh,
    share,
    renew_shared,
    leave
};
inline constexpr std::size_t edit_kinds = 10;

struct EditCase {
    rules::Row row;
    Time reserved_until{};
    rules::Change change{};
    /// Does the same to a row, at the time of the write.
    std::function<void(rules::Row&, Time)> rule{};
};

inline rules::Request lasting(std::string_view who, Mode mode = Mode::exclusive) {
    auto request = request_of(who, mode);
    request.lease = 1h;
    request.note = one_of<std::string>({"", "it's \"\\\n😀 :name", "},{", R"("l":3,"s":)", "\\"});
    return request;
}

inline rules::Request with_options(rules::Request request, Time now) {
    request.min_hold = one_of<Duration>({0s, 0s, 10min});
    request.token_above = rules::micros(now + one_of<Duration>({-1h, -1h, -1h, -1h, 1h}));
    if (request.mode == Mode::shared) request.limit = one_of<std::size_t>({0, 0, 2});
    return request;
}

inline rules::Row random_row(std::string name, Time now, Mode mode) {
    rules::Row row{.name = std::move(name)};
    const auto holders = mode == Mode::shared ? below(4) : std::min(below(5), 1UL);
    for (std::size_t i = 0; i < holders; ++i) {
        auto request = lasting(fmt::format("h{}", i), mode);
        if (mode == Mode::shared && below(12) == 0) request.limit = 10;
        if (mode == Mode::shared && below(6) == 0) request.min_hold = 30min;
        ask(row, now, request);
    }
    for (auto waiters = holders > 0 ? one_of({0, 0, 1, 3}) : 0; waiters > 0; --waiters)
        ask(row, now, request_of(fmt::format("w{}", waiters)));
    if (below(2) == 0) rules::release(row, now, request_of("h0").id);
    for (auto& waiter : row.queue) {
        waiter.expires_at += 1h;
        if (waiter.turn_ends != Time{}) waiter.turn_ends += 1h;
    }
    // Now and then it has a reason to refuse an edit.
    const auto oddity = below(16);
    if (oddity == 0) row.exclusive.state = one_of({rules::State::revoked, rules::State::detached});
    if (oddity == 1) row.exclusive.expires_at = now - 1h;
    if (oddity == 2 && row.exclusive.open()) row.exclusive.hold_until = now + 30min;
    if (oddity == 3) row.version += Duration{1h}.count();
    if (oddity == 4 && !row.shared.empty()) row.shared.front().expires_at = now - 1h;
    return row;
}

inline rules::Grant shared_grant(const rules::Request& request, Time now) {
    rules::Row empty;
    ask(empty, now, request);
    return empty.shared.at(0);
}

inline void edit_exclusive(EditCase& made, EditKind kind, Time now) {
    namespace edits = rules::edits;
    const auto id = request_of(one_of({"h0", "h0", "h0", "other"})).id;
    if (kind == EditKind::renew) {
        const auto lease = one_of<Duration>({1min, 3h});
        made.change = edits::renew(id, lease);
        made.rule = [=](auto& row, Time at) { rules::renew(row, at, id, lease); };
    } else if (kind == EditKind::keep_for) {
        const auto duration = one_of<Duration>({1min, 3h});
        made.change = edits::keep_for(id, duration);
        made.rule = [=](auto& row, Time at) { rules::keep_for(row, at, id, duration); };
    } else if (kind == EditKind::release) {
        made.change = edits::release(id);
        made.rule = [=](auto& row, Time at) { rules::release(row, at, id); };
    } else {
        const bool queued = kind == EditKind::take_turn;
        const auto request =
            with_options(lasting(queued ? one_of({"w1", "w3", "é\"'"}) : "é\"'"), now);
        made.change = queued ? edits::take_turn(request) : edits::acquire(request);
        made.rule = [=](auto& row, Time at) { ask(row, at, request); };
    }
}

inline void edit_waiter(EditCase& made, EditKind kind, Time now) {
    const auto request = request_of(one_of({"new", "é\"'", "w1"}));
    rules::Waiter waiter{{request.id, request.owner, request.mode, 0, now, now + 1h}};
    waiter.run_length = 1 + below(3);
    if (kind == EditKind::join) {
        made.change = rules::edits::join(waiter);
        made.rule = [=](rules::Row& row, Time at) {
            row.queue.push_back(waiter);
            row.version = rules::next_version(row, at);
            row.queue.back().since = rules::from_micros(row.version);
        };
        return;
    }
    const auto place = below(3);
    const auto before = place < made.row.queue.size() ? made.row.queue[place] : waiter;
    auto after = before;
    after.expires_at += 1h;
    after.next_look = now + 5s;
    made.change = rules::edits::replace_claim(before, after);
    made.rule = [=](rules::Row& row, Time at) {
        row.queue.at(place) = after;
        row.version = rules::next_version(row, at);
    };
}

inline void edit_shared(EditCase& made, EditKind kind, Time now) {
    const auto request = lasting(one_of({"new", "é\"'", "h1"}), Mode::shared);
    auto grant = shared_grant(request, now);
    if (kind == EditKind::share) {
        const auto asked = with_options(request, now);
        made.change = rules::edits::share(asked);
        made.rule = [=](rules::Row& row, Time at) {
            const auto released = row.exclusive;  // The edit need not wipe it.
            ask(row, at, asked);
            row.exclusive = released;
            RC_ASSERT(row.shared.back() == rules::edits::shared_claim(asked, row.version, 0s));
        };
        return;
    }
    if (!made.row.shared.empty()) grant = made.row.shared[below(made.row.shared.size())];
    if (below(8) == 0 || !grant.open()) grant.expires_at -= 1us;
    if (kind == EditKind::leave) {
        made.change = rules::edits::remove_claim(grant);
        made.rule = [=](auto& row, Time at) { rules::release(row, at, grant.id); };
        return;
    }
    auto after = grant;
    after.expires_at = now + 2h;
    made.change = rules::edits::replace_claim(grant, after);
    made.rule = [=](rules::Row& row, Time at) {
        const auto modified = row.modified;
        rules::renew(row, at, grant.id, after.expires_at - at);
        row.modified = modified;
    };
}

inline EditCase random_edit(EditKind kind, std::string name, Time now) {
    const bool shared = (kind >= EditKind::share) != (below(6) == 0);
    EditCase made{random_row(std::move(name), now, shared ? Mode::shared : Mode::exclusive)};
    // So far off that it lasts, however slow the test is.
    if (below(12) == 0) made.reserved_until = now + 1h;
    if (kind >= EditKind::share) {
        edit_shared(made, kind, now);
    } else if (kind >= EditKind::join) {
        edit_waiter(made, kind, now);
    } else {
        edit_exclusive(made, kind, now);
    }
    return made;
}

inline rules::Record record_of(const rules::Row& row, Time reserved_until) {
    auto record = rules::to_record(row);
    record.yield_until = rules::micros(reserved_until);
    return record;
}

}  // namespace caslock::test
