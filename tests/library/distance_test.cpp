// A distant client, whose every read-then-write races with several of those near the database.
#include "harness/network.hpp"

namespace caslock::test {
namespace {

class Distance : public NetworkTest {
protected:
    Distance() { proxy().delay(Flow::both, 10ms); }

    /// Runs `work` while three near threads take the lock again and again.
    void amid_churn(Mode mode, const std::function<void()>& work) {
        std::atomic<bool> done{};
        const auto end = LeaseClock::now() + patience;
        in_parallel(4, [&](std::size_t thread) {
            if (thread == 0) {
                EXPECT_NO_THROW(work());
                EXPECT_LT(LeaseClock::now(), end) << "it had to wait for the churn to end";
                done = true;
            }
            while (!done && LeaseClock::now() < end) {
                const auto lock = client().acquire("job", {.mode = mode});
                std::this_thread::sleep_for(1ms);
            }
        });
    }
};
CASLOCK_TEST_ON(Distance, server_backends());

TEST_P(Distance, StarvesNoWriter) {
    auto far = connect_far();
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        amid_churn(mode, [&] {
            for (int round = 0; round < 2; ++round) far.acquire("job").release();
        });
    }
}

TEST_P(Distance, CostsAReaderNoLeaseAmongOtherReaders) {
    auto far = connect_far();
    auto lock = far.acquire("job", {.lease = 2 * short_lease, .mode = Mode::shared});
    const auto deadline = lock.deadline();
    std::this_thread::sleep_for(short_lease / 2);
    amid_churn(Mode::shared, [&] {
        EXPECT_TRUE(eventually([&] { return lock.deadline() > deadline || !lock.held(); }));
        lock.release();
    });
}

}  // namespace
}  // namespace caslock::test
