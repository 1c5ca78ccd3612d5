// A client that is far from its server.
#include "harness/network.hpp"

namespace caslock::test {
namespace {

class SlowLink : public NetworkTest {};
CASLOCK_TEST_ON(SlowLink, backends({"postgresql", "mariadb", "mysql"}));

TEST_P(SlowLink, SharedHoldsAreRenewedInBatches) {
    constexpr std::size_t count = 1000;
    auto far = connect_far();
    Names names;
    while (names.size() < count) names.push_back(std::to_string(names.size()));
    const auto set = far.acquire_all(names, {.lease = 1h, .mode = Mode::shared});
    proxy().delay(Flow::replies, 20ms);
    const auto before = proxy().round_trips();
    auto latest = LeaseClock::now();
    for (const auto& lock : set) latest = std::max(latest, lock.deadline());
    for (const auto& lock : set) ASSERT_TRUE(eventually([&] { return lock.deadline() > latest; }));
    EXPECT_LT(proxy().round_trips() - before, count / 4);
    proxy().heal();
}

TEST_P(SlowLink, AStreamOfSharedReleasesStarvesNoRenewal) {
    auto far = connect_far();
    std::vector<Lock> locks;
    while (locks.size() < 201)
        locks.push_back(far.acquire("job", {.lease = 4s, .mode = Mode::shared}));
    proxy().delay(Flow::replies, 25ms);
    in_parallel(2, [&](std::size_t thread) {
        for (auto index = 1 + thread; index < locks.size(); index += 2)
            EXPECT_NO_THROW(locks[index].release());
    });
    EXPECT_TRUE(locks.front().held());
    proxy().heal();
}

TEST_P(SlowLink, WithNoBatchesEachNameHasATimeoutOfItsOwn) {
    constexpr std::size_t count = 100;
    add_idle_rows("a", count);
    sql().execute("UPDATE " + table() + " SET state = 'held', grant_id = 'gone'");
    const auto names = listed({.include_ended = true});
    auto far = connect_to(with_parameter(proxy().url(), "dialect=plain"), {.timeout = 2s});
    proxy().delay(Flow::replies, 25ms);
    EXPECT_EQ(Admin{far}.status_all(names).size(), count);
    EXPECT_EQ(Admin{far}.reap().freed, count);
    proxy().heal();
}

TEST_P(SlowLink, ADestructorThatRunsOutOfTimeCostsOneConnectionAtMost) {
    auto far = connect_far({.connections = 4, .listen = false});
    // Slow calls overlap, and so open connections.
    proxy().delay(Flow::replies, 100ms);
    ASSERT_TRUE(eventually([&] {
        in_parallel(3, [&](std::size_t) { EXPECT_TRUE(Admin{far}.status("job").holds.empty()); });
        return proxy().connections_open() >= 3;
    }));
    proxy().heal();
    ASSERT_TRUE(warm_up(far, "job"));
    auto lock = std::optional{far.acquire("job")};
    const auto made = proxy().connections_made();
    proxy().freeze(Flow::replies);
    lock.reset();
    proxy().heal();
    ASSERT_TRUE(warm_up(far, "job"));
    // PostgreSQL's cancel is a connection too.
    EXPECT_LE(proxy().connections_made(), made + 1);
    EXPECT_GE(proxy().connections_open(), 2);
}

TEST_P(SlowLink, ASecondReaderSharesAndAWaiterJoins) {
    auto reader = client().acquire("job", {.lease = 1h, .mode = Mode::shared});
    auto far = connect_far({.listen = false});
    proxy().delay(Flow::both, 350ms);
    far.acquire("job", {.lease = 1h, .mode = Mode::shared}).release();

    Pending first{rival(), "job"};
    ASSERT_TRUE(has_waiters("job", 1));
    const Pending second{far, "job", {.lease = 1h}};
    EXPECT_TRUE(has_waiters("job", 2));
    proxy().heal();
}

}  // namespace
}  // namespace caslock::test
