// The fast path's SQL against the pure rules, on random rows of a real table.
#include "rules/grant.hpp"
#include "rules/queue.hpp"
#include "store_fixture.hpp"

namespace caslock::test {
namespace {

using rules::State;
using store::Fast;

class FastPath : public StoreTest {
protected:
    struct Case {
        store::Snapshot before;
        rules::Request request;
    };

    // Its times are an hour from now, so that it does not matter when the statement runs.
    Case random_case() {
        const auto name = fmt::format("{}{}'\"\\ é:x",
                                      std::string(one_of({0UL, 0UL, 0UL, 900UL}), '-'), ++names_);
        auto request = request_of("me");
        request.lease = one_of<Duration>({1min, 3h});
        request.note = one_of<std::string>({"", "it's \"\\\n😀 :name"});
        if (below(6) == 0) return {read(name), request};

        const auto seen = create(name);
        const auto past = seen.now - 1h;
        const auto future = seen.now + 1h;
        auto row = seen.row;
        row.version += one_of<std::int64_t>({1, 1, 1, 3'600'000'000});
        auto& grant = row.exclusive;
        grant.id = one_of({request.id, request.id, request_of("other").id});
        grant.owner = "earlier";
        grant.state = one_of({State::free, State::free, State::held, State::held, State::held,
                              State::detached, State::revoked});
        grant.token = 5;
        grant.since = past;
        grant.expires_at = one_of({past, future});
        grant.hold_until = one_of({Time{}, past, grant.expires_at - 1min});
        if (below(3) == 0) {
            row.queue.push_back({{request_of("waiter").id, "waiter", {}, 0, past, future}});
        }
        return {write(seen, row), request};
    }

    void check(Fast what) {
        std::vector<Case> cases(one_of<std::size_t>({1, 1, 2, 5}));
        std::vector<store::Step> steps;
        for (auto& each : cases) {
            each = random_case();
            auto& request = each.request;
            if (what == Fast::acquire) request.id = request_of("new").id;
            steps.push_back(
                {each.before.row.name, request.id, request.lease, request.owner, request.note});
        }
        const auto outcomes = store_->apply(what, steps, call());
        for (std::size_t i = 0; i < cases.size(); ++i) {
            const auto after = read(cases[i].before.row.name);
            if (after.row == cases[i].before.row) {
                check_skipped(what, cases[i], outcomes[i], cases.size() > 1);
            } else {
                check_written(what, cases[i], outcomes[i], after.row);
            }
        }
    }

    // A row with some waiters, whose lock is released or held in either mode.
    store::Snapshot random_queue() {
        const auto seen = create(new_name());
        auto row = seen.row;
        auto holder =
            request_of("holder", one_of({Mode::exclusive, Mode::exclusive, Mode::shared}));
        holder.note = "},{";
        ask(row, seen.now, holder);
        for (auto waiters = below(4); waiters > 0; --waiters) {
            ask(row, seen.now, request_of(fmt::format("w{}", waiters)));
        }
        if (below(2) == 0) rules::release(row, seen.now, holder.id);
        // Nobody misses a turn, however slow this test is.
        if (!row.queue.empty() && row.queue.front().turn_ends != Time{})
            row.queue.front().turn_ends += 1h;
        return write(seen, row);
    }

    void check_enqueue(const store::Snapshot& before, const rules::Request& request) {
        auto expected = before.row;
        rules::Waiter waiter{{request.id, request.owner, request.mode, request.limit, before.now,
                              before.now + 1min}};
        waiter.run_length = below(3);
        waiter.next_look = one_of({Time{}, before.now + 5s});
        const bool queued = std::ranges::count(expected.queue, request.id, &rules::Waiter::id) > 0;
        const auto latest = before.now + one_of<Duration>({1h, 1h, 0s});
        const auto arrival = store_->enqueue(expected.name, waiter, latest, call());
        RC_ASSERT(arrival.has_value() == (!queued && !expected.queue.empty() &&
                                          expected.shared.empty() && latest > before.now));
        const auto after = read(expected.name).row;
        if (arrival) {
            RC_ASSERT(*arrival == Time{Duration{after.version}});
            RC_ASSERT(after.version > expected.version);
            expected.version = after.version;
            waiter.since = *arrival;
            expected.queue.push_back(waiter);
        }
        RC_ASSERT(after == expected);
    }

    void check_turn(const store::Snapshot& before, const rules::Request& request) {
        const auto& name = before.row.name;
        const auto& queue = before.row.queue;
        const auto place = std::ranges::find(queue, request.id, &rules::Waiter::id);
        const auto position = store_->position(name, request.id, call());
        RC_ASSERT(position.has_value() == (place != queue.end()));
        if (position) RC_ASSERT(std::cmp_equal(*position, place - queue.begin()));

        const auto token =
            store_->take_turn({name, request.id, request.lease, request.owner}, call());
        const auto after = read(name);
        auto expected = before.row;
        if (position) ask(expected, token ? after.row.modified : before.now, request);
        RC_ASSERT(token.value_or(0) ==
                  (expected.exclusive.id == request.id ? expected.exclusive.token : 0));
        RC_ASSERT(after.row == (token ? expected : before.row));
        if (const auto until = claims_until(name))
            RC_ASSERT(*until == rules::claims_until(after.row));
    }

private:
    static void check_written(Fast what, const Case& given, const store::Outcome& outcome,
                              rules::Row written) {
        RC_ASSERT(outcome.done);
        const auto now = written.modified;
        const auto& request = given.request;
        auto expected = given.before.row;
        if (what == Fast::acquire) {
            RC_ASSERT(
                rules::acquire(expected, now, request, rules::IfBusy::leave).token.value_or(0) ==
                outcome.token);
        } else {
            RC_ASSERT((what == Fast::renew ? rules::renew(expected, now, request.id, request.lease)
                                           : rules::release(expected, now, request.id)) ==
                      rules::GrantStatus::held);
        }
        // SQL leaves the head's turn for readers to work out.
        rules::drop_expired(written, now);
        RC_ASSERT(written == expected);
    }

    // It may leave a row to the general path, but not the plain case.
    static void check_skipped(Fast what, const Case& given, const store::Outcome& outcome,
                              bool batched) {
        const auto& row = given.before.row;
        const auto now = given.before.now;
        const auto& grant = row.exclusive;
        const auto status = rules::status_of(row, now, given.request.id);
        if (outcome.done) {
            // A batch that only counts its rows cannot tell a release from one that was not needed.
            RC_ASSERT(batched && (what == Fast::release
                                      ? status == rules::GrantStatus::gone
                                      : what == Fast::renew && status == rules::GrantStatus::held));
            return;
        }
        RC_ASSERT(!given.before.exists || outcome.seen.row == row);
        if (what != Fast::acquire) {
            RC_ASSERT(status != rules::GrantStatus::held || grant.state == State::detached);
        } else if (Time{Duration{row.version}} < now + (batched ? 0s : store::max_version_lead)) {
            RC_ASSERT(grant.state != State::free || grant.active(now) || !row.queue.empty());
        }
    }
};

CASLOCK_TEST_ON(FastPath, all_stores());

TEST_P(FastPath, DoesWhatTheRulesDo) {
    EXPECT_TRUE(rc::check([&] { check(one_of({Fast::acquire, Fast::renew, Fast::release})); }));
}

class FastQueue : public FastPath {};
CASLOCK_TEST_ON(FastQueue, editing_stores());

TEST_P(FastQueue, IsJoinedAndLeftAsTheRulesDo) {
    EXPECT_TRUE(rc::check([&] {
        const auto before = random_queue();
        const auto request = request_of(one_of({"w1", "w2", "w3", "é\"'"}));
        below(2) == 0 ? check_enqueue(before, request) : check_turn(before, request);
    }));
}

}  // namespace
}  // namespace caslock::test
