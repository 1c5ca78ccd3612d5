// A leader, with its grace and its stop.
#include "fixture.hpp"

namespace caslock::test {
namespace {

class CLeading : public CTest {
protected:
    static void work(void* context, caslock_lock* lock, const caslock_cancel* stop) {
        auto& self = *static_cast<CLeading*>(context);
        EXPECT_FALSE(caslock_cancel_requested(stop));
        const bool first = ++self.terms == 1;
        if (first) {
            Admin{self.rival}.revoke("job");
            EXPECT_EQ(caslock_lock_renew(lock, nullptr), CASLOCK_LOST);
        } else {
            caslock_cancel_request(self.shutdown);
        }
        EXPECT_TRUE(eventually([&] { return caslock_cancel_requested(stop) != 0; }));
        EXPECT_EQ(caslock_lock_held(lock), first ? 0 : 1);
        EXPECT_GT(caslock_lock_time_left_ms(lock), 0);
    }

    CCancel shutdown;
    int terms = 0;
};
CASLOCK_TEST_ON(CLeading, backends({"sqlite"}));

TEST_P(CLeading, LeadsAgainAfterALossUntilItIsCancelled) {
    ASSERT_EQ(caslock_cancel_new(shutdown.out(), nullptr), CASLOCK_OK);
    caslock_acquire_options_set_cancel(options, shutdown);
    caslock_acquire_options_set_grace(options, 15'000);
    EXPECT_EQ(caslock_lead(client, "job", options, work, this, message.out()), CASLOCK_OK);
    EXPECT_EQ(terms, 2);
    EXPECT_TRUE(rival.try_acquire("job", {.wait = 10s}));
}

TEST_P(CLeading, ChecksItsArguments) {
    EXPECT_EQ(caslock_lead(client, "job", options, nullptr, this, message.out()), CASLOCK_INVALID);
    EXPECT_TRUE(says(message, "work"));
    caslock_acquire_options_set_outage_limit(options, -1);
    EXPECT_EQ(attempt("job"), CASLOCK_INVALID);
    EXPECT_TRUE(says(message, "outage_limit"));
    caslock_acquire_options_set_grace(options, 15'001);
    EXPECT_EQ(caslock_lead(client, "job", options, work, this, message.out()), CASLOCK_INVALID);
    EXPECT_TRUE(says(message, "half the lease"));
    EXPECT_EQ(terms, 0);
}

}  // namespace
}  // namespace caslock::test
