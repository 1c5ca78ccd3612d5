// Each lease routine on a real server, against the rule that it stands for.
#include "../rules/random_edits.hpp"
#include "routines_fixture.hpp"

namespace caslock::test {
namespace {

class RoutinesAndRules : public RoutinesTest {
protected:
    // Every time in it is minutes away from now, so it does not matter when the routine runs.
    [[nodiscard]] rules::Row row_with_dead_waiters(const std::string& name, Time now) const {
        auto row =
            random_row(name, now - 10min, one_of({Mode::exclusive, Mode::exclusive, Mode::shared}));
        for (auto more = one_of({0, 0, 1, 4}); more > 0; --more) {
            auto request = request_of("m", one_of({Mode::exclusive, Mode::shared}));
            request.id = fmt::format("more_{}_{:_<8}", below(2), more);
            rules::enqueue(row, now - 10min, request, rules::IfBusy::queue);
        }
        for (auto& waiter : row.queue) {
            waiter.expires_at = now + one_of<Duration>({1h, 1h, 1h, -5min});
            waiter.next_look = one_of({Time{}, Time{}, now + 5min, now - 3min});
            if (waiter.turn_ends != Time{})
                waiter.turn_ends = one_of({Time{}, now - 8min, now + 1h});
        }
        if (below(6) == 0) {
            for (auto& grant : row.shared) grant.expires_at = now - 4min;
        }
        if (!row.queue.empty() && below(2) == 0) {
            auto& own = row.queue[below(row.queue.size())];
            own = {{id_, owner, Mode::exclusive, 0, own.since, own.expires_at}, own.turn_ends};
        } else if (row.exclusive.state == rules::State::held && below(3) == 0) {
            row.exclusive.id = id_;
            row.exclusive.owner = owner;
            if (below(3) == 0) row.exclusive.expires_at = now - 2min;
        }
        return row;
    }

    // Does the rule's part, and returns the routine's name and what it must answer.
    std::pair<std::string_view, std::string> apply(std::size_t which, rules::Row& row,
                                                   Time now) const {
        const auto held = [](rules::GrantStatus status) {
            return status == rules::GrantStatus::held ? "1" : "0";
        };
        if (which == 0) return {"renew", held(rules::renew(row, now, id_, 2h))};
        if (which == 1) return {"keep_for", held(rules::keep_for(row, now, id_, 2h))};
        if (which == 2) {
            const auto* answer = held(rules::release(row, now, id_));
            if (std::ranges::count(row.queue, id_, &rules::Waiter::id) > 0)
                rules::withdraw(row, now, id_);
            return {"release", answer};
        }
        const auto token = rules::acquire(row, now, {.id = id_, .owner = owner, .lease = 2h},
                                          which == 3 ? rules::IfBusy::leave : rules::IfBusy::queue)
                               .token;
        return {which == 3 ? "try_acquire" : "acquire", token ? "a token" : "NULL"};
    }

    // What the row means to any reader. The times that the call has written are told to the minute.
    [[nodiscard]] std::string meaning(rules::Row row, Time now) const {
        rules::drop_expired(row, now, rules::client_tag(id_));
        const auto minutes = [&](Time time) {
            return time > now ? std::chrono::round<std::chrono::minutes>(time - now).count() : 0;
        };
        std::string text;
        for (const auto* grant : grants(row)) {
            if (!grant->active(now)) continue;
            text += fmt::format("hold {} {} {} {} until {} and {}\n", grant->id, grant->owner,
                                to_string(grant->state), grant->note, minutes(grant->expires_at),
                                minutes(grant->hold_until));
        }
        for (const auto& waiter : row.queue) {
            text += fmt::format(
                "wait {} {} {} turn {} look {}\n", waiter.id, waiter.owner, to_string(waiter.mode),
                waiter.id == id_ ? 0 : minutes(waiter.turn_ends), minutes(waiter.next_look));
        }
        return text;
    }

    store::Snapshot read(std::string_view name) {
        return store_->read_one(name, store::Access::write, {detail::now() + 30s});
    }

    void check(std::size_t which) {
        const auto name = fmt::format("{}'\"\\ é:x", ++names_);
        auto before = read(name);
        const auto now = before.now;
        if (below(10) > 0) {
            before.row = row_with_dead_waiters(name, now);
            RC_ASSERT(store_
                          ->write_one({name, rules::edits::swap(0, before.row), {}, true},
                                      {detail::now() + 30s})
                          .has_value());
            admin_sql_.execute(fmt::format("UPDATE {} SET gmt_modified = {} WHERE name = {}",
                                           table_, rules::micros(before.row.modified),
                                           caller_.literal(name)));
            before = read(name);
        }
        auto expected = before.row;
        const auto [routine, wanted] = apply(which, expected, now);
        const auto answer =
            caller_.call(routine, fmt::format("{}, 'mine'{}{}", caller_.literal(name),
                                              which > 2 ? ", " + caller_.literal(owner) : "",
                                              which == 2 ? "" : ", 7200000"));
        const auto after = read(name);
        RC_ASSERT(after.damage.empty());
        RC_ASSERT((is_token(answer) ? "a token" : answer) == wanted);
        RC_ASSERT(meaning(after.row, now) == meaning(expected, now));
        RC_ASSERT(after.row == before.row || after.row.version > before.row.version);
        if (!is_token(answer)) return;
        const auto token = after.row.exclusive.token;
        RC_ASSERT(answer == std::to_string(token));
        const bool was_held = rules::status_of(before.row, now, id_) == rules::GrantStatus::held;
        RC_ASSERT((was_held ? token == before.row.exclusive.token : token > before.row.version));
    }

    std::string id_of_mine() {
        caller_.try_acquire("id", "mine");
        return read("id").row.exclusive.id;
    }

    static constexpr const char* owner = "it's \"é\\😀\t,{";
    int names_ = 0;
    std::unique_ptr<store::Store> store_ =
        store::open(url_, options(), {.log = [](auto, const auto&) {}});
    std::string id_ = id_of_mine();
};

CASLOCK_TEST_ON(RoutinesAndRules, backends({"postgresql", "mariadb", "mysql"}));

TEST_P(RoutinesAndRules, DoWhatTheRulesDo) {
    EXPECT_TRUE(rc::check([&] { check(one_of({0UL, 1UL, 2UL, 2UL, 3UL, 3UL, 4UL, 4UL, 4UL})); }));
}

}  // namespace
}  // namespace caslock::test
