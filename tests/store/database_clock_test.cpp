#include "store/connection/database_clock.hpp"

#include <gtest/gtest.h>

namespace caslock::test {
namespace {

using namespace std::chrono_literals;

// A reading of a clock that is `ahead` of some fixed one.
void hear(store::DatabaseClock& clock, Duration ahead) {
    const auto asked_at = detail::now();
    clock.record(Time{asked_at.time_since_epoch() + 1000h + ahead}, asked_at);
}

TEST(SeveralClocks, AreRefusedOnlyBeyondTheAllowance) {
    for (const Duration sign : {1us, -1us}) {
        store::DatabaseClock clock{20s};
        hear(clock, 0s);
        hear(clock, sign.count() * 20s);
        hear(clock, 0s);
        EXPECT_FALSE(clock.excessive_skew());
        hear(clock, sign.count() * 1h);
        hear(clock, sign.count() * 1h);
        EXPECT_GT(clock.excessive_skew(), 59min);
    }
}

TEST(SeveralClocks, AreNotAssumedOfOneServerWhoseClockSteps) {
    store::DatabaseClock clock{std::nullopt};
    hear(clock, 0s);
    hear(clock, 1h);
    EXPECT_FALSE(clock.excessive_skew());
    EXPECT_EQ(clock.allowed_skew(), 0s);

    clock.expect_several_clocks();
    EXPECT_EQ(clock.allowed_skew(), default_clock_skew);
    hear(clock, 0s);
    EXPECT_TRUE(clock.excessive_skew());
}

TEST(SeveralClocks, AreNotMistakenForASlowAnswer) {
    store::DatabaseClock clock{1ms};
    hear(clock, 0s);
    const auto asked_at = detail::now() - 10s;
    clock.record(Time{asked_at.time_since_epoch() + 1000h}, asked_at);
    hear(clock, 0s);
    EXPECT_FALSE(clock.excessive_skew());
}

}  // namespace
}  // namespace caslock::test
