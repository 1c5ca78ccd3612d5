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
