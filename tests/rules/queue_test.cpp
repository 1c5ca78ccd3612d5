#include "rules/queue.hpp"

#include "rows.hpp"
#include "rules/grant.hpp"

#include <gtest/gtest.h>

namespace caslock::test {
namespace {

rules::Row held_with_waiters(std::initializer_list<rules::Request> waiters) {
    rules::Row row;
    ask(row, start, request_of("holder"));
    for (const auto& waiter : waiters) ask(row, start, waiter);
    return row;
}

TEST(Queue, ADeadHeadCostsOneTurnFromTheRelease) {
    auto row = held_with_waiters({request_of("dead"), request_of("next")});
    const auto released = start + 5s;
    rules::release(row, released, request_of("holder").id);

    static_assert(rules::turn <= 2s);
    EXPECT_EQ(ask(row, released + rules::turn - 1us, request_of("next")).position, 1U);
    EXPECT_TRUE(ask(row, released + rules::turn, request_of("next")).token);
}

TEST(Queue, AllWaitersOfADeadClientCostOneTurn) {
    auto twin = request_of("dead");
    twin.id.back() = '2';
    auto row = held_with_waiters({request_of("dead"), twin, request_of("next")});
    rules::release(row, start, request_of("holder").id);
    EXPECT_TRUE(ask(row, start + rules::turn, request_of("next")).token);
}

TEST(Queue, AHeadKeepsItsPlaceHoweverLongTheHold) {
    auto row = held_with_waiters({request_of("head"), request_of("next")});
    for (auto now = start; now < start + 10min; now += 5s) {
        rules::renew(row, now, request_of("holder").id, 30s);
        EXPECT_EQ(ask(row, now, request_of("next")).position, 1U);
        EXPECT_EQ(ask(row, now, request_of("head")).position, 0U);
    }
}

TEST(Queue, LookingAgainWritesNothing) {
    auto row = held_with_waiters({request_of("head")});
    const auto before = row;
    ask(row, start + 1s, request_of("head"));
    EXPECT_EQ(row, before);
}

TEST(Queue, ReadersQueueBehindAWaitingWriter) {
    rules::Row row;
    EXPECT_TRUE(ask(row, start, request_of("first", Mode::shared)).token);
    EXPECT_EQ(ask(row, start, request_of("writer")).position, 0U);
    EXPECT_EQ(ask(row, start, request_of("second", Mode::shared)).position, 1U);
}

TEST(Queue, ATurnStartsNoEarlierThanTheLookThatTheClaimAnnounced) {
    auto row = held_with_waiters({request_of("asleep"), request_of("next")});
    row.queue.front().next_look = start + 8s;
    rules::release(row, start, request_of("holder").id);
    EXPECT_EQ(ask(row, start + 8s + rules::turn - 1us, request_of("next")).position, 1U);
    EXPECT_TRUE(ask(row, start + 8s + rules::turn, request_of("next")).token);
}

TEST(Queue, ARunKeepsASeatForEachOfItsWaiters) {
    auto row = held_with_waiters({request_of("run", Mode::shared, 3)});
    row.queue.front().run_length = 3;
    rules::release(row, start, request_of("holder").id);
    EXPECT_EQ(ask(row, start, request_of("late", Mode::shared, 3)).position, 1U);
}

TEST(Queue, AClientsClaimsGoBackToThePlacesOfTheirArrivals) {
    auto row = held_with_waiters({request_of("a"), request_of("b"), request_of("c")});
    const auto before = row;
    const std::string tag{rules::client_tag(before.queue[1].id)};
    rules::replace_waiters(row, start, tag, {before.queue[1]});
    EXPECT_EQ(row, before);

    rules::replace_waiters(row, start, tag, {});
    EXPECT_EQ(row.queue.size(), 2);
    rules::replace_waiters(row, start, tag, {before.queue[1]});
    EXPECT_EQ(row.queue, before.queue);
    EXPECT_GT(row.version, before.version);
}

TEST(Queue, WhenFullItTakesOnlyThoseWhoHoldOtherLocks) {
    auto row = held_with_waiters({});
    for (std::size_t i = 0; i < max_queue_length; ++i) {
        ASSERT_EQ(ask(row, start, request_of(std::to_string(i))).position, i);
    }
    const auto late = ask(row, start, request_of("late"));
    EXPECT_FALSE(late.token || late.position);
    EXPECT_EQ(
        rules::acquire(row, start, request_of("late"), rules::IfBusy::queue_as_holder).position,
        max_queue_length);
}

}  // namespace
}  // namespace caslock::test
