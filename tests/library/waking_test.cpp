// Waiters that are woken, as seen on the wire.
#include "harness/network.hpp"

namespace caslock::test {
namespace {

class Waking : public NetworkTest {};
CASLOCK_TEST_ON(Waking, backends({"postgresql", "mariadb", "mysql"}));

TEST_P(Waking, IsUsedUnlessItIsOffAndALostConnectionCostsOnlyTime) {
    for (const bool listen : {false, true}) {
        auto holder = client().acquire("job", {.lease = 2h});
        const auto waits = watch_for(
            proxy(), backend().engine == Engine::mysql ? "RELEASE_LOCK(" : "lock_shared(");
        auto far = connect_far({.listen = listen});
        Pending waiter{far, "job"};
        ASSERT_TRUE(has_waiters("job", 1));
        EXPECT_TRUE(!listen || eventually([&] { return waits->load(); }));
        EXPECT_FALSE(waiter.ends_within(a_while));
        EXPECT_EQ(*waits, listen);

        proxy().kill_connections();
        holder.release();
        EXPECT_TRUE(waiter.result());
    }
}

TEST_P(Waking, LeavesAConnectionForRenewalsAndOneForOtherNames) {
    auto far = connect_far({.connections = 3});
    const auto own = far.acquire("own", {.lease = short_lease});
    std::vector<Lock> held;
    std::vector<Pending> waiting;
    for (const auto* name : {"a", "b", "c", "d"}) {
        held.push_back(client().acquire(name));
        waiting.emplace_back(far, name);
        ASSERT_TRUE(has_waiters(name, 1));
    }
    const auto deadline = own.deadline();
    EXPECT_TRUE(eventually([&] { return own.deadline() > deadline; }));
    EXPECT_TRUE(far.try_acquire("free"));
    held.clear();
    for (auto& waiter : waiting) EXPECT_TRUE(waiter.result());
    EXPECT_LE(proxy().connections_peak(), 3);
}

TEST_P(Waking, StarvesNoRenewalWhenNoFurtherConnectionCanBeMade) {
    auto far = connect_far();
    const auto own = far.acquire("own", {.lease = short_lease});
    const auto held = client().acquire("job");
    proxy().refuse();
    const Pending waiter{far, "job"};
    ASSERT_TRUE(has_waiters("job", 1));
    const auto long_after = own.deadline() + short_lease;
    EXPECT_TRUE(eventually([&] { return own.deadline() > long_after || !own.held(); }));
    EXPECT_TRUE(own.held()) << own.why_lost();
}

class Notify : public NetworkTest {};
CASLOCK_TEST_ON(Notify, backends({"postgresql"}));

TEST_P(Notify, IsLeftToTheApplication) {
    for (const auto* word : {"LISTEN", "notify"}) {
        const auto sent = watch_for(proxy(), word);
        auto first = connect_far();
        auto second = connect_far();
        auto holder = first.acquire("job");
        Pending waiter{second, "job"};
        ASSERT_TRUE(has_waiters("job", 1));
        EXPECT_FALSE(waiter.ends_within(a_while));
        holder.release();
        EXPECT_TRUE(waiter.result());
        EXPECT_FALSE(*sent) << word;
    }
}

}  // namespace
}  // namespace caslock::test
