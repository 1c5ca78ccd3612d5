// The parts of a LockMachine, each alone.
#include "engine/dispatcher.hpp"

#include <gtest/gtest.h>

namespace caslock::engine {
namespace {

class Part : public testing::Test {
protected:
    Part() { context_.learn({.reached = true, .wakes = true}); }

    [[nodiscard]] HoldPtr hold(std::string id, Duration lease = 8s) const {
        return std::make_shared<Hold>(Grant{"job", std::move(id), "owner", Mode::exclusive,
                                            Renewal::background, 1, lease, now_, never});
    }
    WaiterPtr waiter(std::string id, std::optional<Answer>& answer) const {
        return std::make_shared<Waiter>(
            Request{.name = "job",
                    .grant = {.id = std::move(id), .lease = 8s},
                    .wait_end = never,
                    .max_hold = forever},
            [&answer](Answer given) { answer = std::move(given); }, 1, now_);
    }
    void deliver() {
        for (const auto& answer : std::exchange(context_.outbox, {}).answers) answer();
    }

    const Instant now_{1h};
    Context context_{{.tag = "client", .timeout = 5s, .max_statements = 4, .wakes = true}};
    Writer writer_{"job", context_};
    Leases leases_{"job", context_};
    Tasks tasks_{"job", context_, writer_};
    WaitQueue queue_{"job", context_, writer_, leases_, tasks_};
};

TEST_F(Part, LeasesFallDueAfterAnEighthAndAreLostBeforeTheirEnd) {
    const auto held = hold("a");
    leases_.add(held);
    EXPECT_FALSE(leases_.check(now_ + 500ms));
    EXPECT_TRUE(leases_.check(now_ + 1s));
    leases_.on_renewed({&held, 1}, now_ + 1s, now_ + 2s);
    leases_.check(now_ + 8s);
    EXPECT_FALSE(leases_.empty());
    leases_.check(now_ + 9s - 10ms);
    EXPECT_TRUE(leases_.empty());
    EXPECT_EQ(context_.outbox.losses, std::vector{held});
}

TEST_F(Part, LeasesLoseAHoldThatTheRowLacks) {
    const auto held = hold("a");
    leases_.add(held);
    leases_.on_row({.row = {.name = "job"}}, now_);
    EXPECT_FALSE(held->held(now_));
}

TEST_F(Part, AWaiterThatWasNeverSentNeedsNoWithdrawal) {
    std::optional<Answer> answer;
    queue_.add(waiter("a", answer));
    queue_.end_all({ErrorKind::cancelled, ""}, 1s, now_);
    deliver();
    EXPECT_TRUE(answer && answer->failure);
    EXPECT_TRUE(tasks_.empty());
}

TEST_F(Part, AWaiterWhoseWriteIsInDoubtIsWithdrawnBeforeItIsAnswered) {
    std::optional<Answer> answer;
    const auto asking = waiter("a", answer);
    queue_.add(asking);
    writer_.begin(now_);
    writer_.send({.granted = {{asking}}, .edit = rules::edits::acquire({}).edit, .window = 1s});
    EXPECT_FALSE(writer_.may_send(now_));
    writer_.on_failure(writer_.take_sent(), {ErrorKind::unavailable, "cut", true}, now_);
    EXPECT_EQ(writer_.doubt_until(), now_ + 1s);

    queue_.end_all({ErrorKind::cancelled, ""}, 1s, now_);
    deliver();
    EXPECT_FALSE(answer);
    EXPECT_EQ(tasks_.all().size(), 1);
}

TEST_F(Part, AWaitQueueHandsOutNoGrantThatCameWithLessThanHalfOfItsLease) {
    std::optional<Answer> answer;
    const auto asking = waiter("a", answer);
    queue_.add(asking);
    for (const auto took : {5s, 1s}) {
        queue_.commit({.lease_start = now_, .granted = {{asking, 7}}}, now_ + took);
        deliver();
        EXPECT_EQ(answer.has_value(), took == 1s);
    }
    EXPECT_EQ(leases_.all().size(), 1);
}

TEST_F(Part, NoRestAmongAHundredWaitersLeavesAFreeLockIdleForThreeSeconds) {
    EXPECT_FALSE(rest_for({.position = first_resting_position - 1, .hold_age = 1h}, 1h, true));
    EXPECT_FALSE(rest_for({.position = 100, .hold_age = 1ms}, 1ms, false));
    for (auto position = first_resting_position; position <= 100; ++position)
        EXPECT_LT(rest_for({.position = position, .hold_age = 1h}, 1h, true).value(), 3s);
}

TEST_F(Part, APollPolicyLooksSoonerAtAFreshHoldAndNeverLetsATurnPass) {
    PollPolicy poll{context_};
    poll.schedule(Place{.hold_age = 1ms}, never, now_);
    EXPECT_LE(poll.next_look(), now_ + 1ms);
    poll.schedule(Place{.hold_age = 1h}, never, now_);
    EXPECT_GT(poll.next_look(), now_ + 100ms);
    EXPECT_LT(poll.next_look(), now_ + rules::turn / 2);
}

TEST_F(Part, WakingAsksEverMoreSeldomForALockThatNobodyHas) {
    Waking waking{context_};
    int waits = 0;
    for (int look = 0; look < 100; ++look) {
        if (!waking.begin_wait({.own = "a", .ahead = "b", .is_next = true}, now_ + 400ms, now_))
            continue;
        waking.start(now_);
        EXPECT_TRUE(waking.on_reply(false, now_));
        EXPECT_EQ(waking.suggests_turn(), ++waits == 1);
    }
    EXPECT_EQ(waits, 7);
    waking.on_claim_gone();
    EXPECT_EQ(waking.next(), Action::give_up);
}

TEST_F(Part, WakingLeavesTwoConnectionsFree) {
    std::array<Waking, 3> names{Waking{context_}, Waking{context_}, Waking{context_}};
    const auto waits = [&](Waking& waking) {
        return waking.begin_wait({.own = "a", .ahead = "b"}, now_ + 400ms, now_);
    };
    EXPECT_EQ(std::ranges::count_if(names, waits), 2);
}

TEST_F(Part, ADispatcherKeepsOneStatementForRenewals) {
    Dispatcher dispatcher{context_};
    const Dispatcher::Lane ordinary{Action::explain_miss};
    for (int sent = 0; sent < 3; ++sent) {
        EXPECT_TRUE(dispatcher.may_send(ordinary));
        dispatcher.on_sent(ordinary);
    }
    EXPECT_FALSE(dispatcher.may_send(ordinary));
    EXPECT_TRUE(dispatcher.may_send({Action::write, Guess::renew, true}));
}

}  // namespace
}  // namespace caslock::engine
