// What a holder does: renew, keep, fence, hear of a loss, release.
#include "fixture.hpp"

#include <soci/soci.h>

#include <atomic>

namespace caslock::test {
namespace {

void count_loss(void* count, caslock_lock* /*lock*/) { ++*static_cast<std::atomic<int>*>(count); }

void free_at_loss(void* count, caslock_lock* lock) {
    caslock_lock_free(lock);
    count_loss(count, nullptr);
}

class CHolding : public CTest {
protected:
    bool passes(const std::string& fence) {
        int rows = 0;
        sql().execute("BEGIN");
        if (backend().engine == Engine::mysql && fence.starts_with("UPDATE")) {
            sql().execute(fence);
            rows = static_cast<int>(sql().number("SELECT ROW_COUNT()"));
        } else {
            sql().session() << fence, soci::into(rows);
        }
        sql().execute("COMMIT");
        return rows == 1;
    }
};
CASLOCK_TEST_ON(CHolding, all_backends());

TEST_P(CHolding, RenewsKeepsAndReleases) {
    caslock_acquire_options_set_renewal(options, CASLOCK_RENEWAL_MANUAL);
    caslock_acquire_options_set_lease(options, 600'000);
    const auto lock = take(locker, "job", options);
    std::atomic<int> losses = 0;
    ASSERT_EQ(caslock_lock_on_lost(lock, count_loss, &losses, nullptr), CASLOCK_OK);
    EXPECT_GT(caslock_lock_time_left_ms(lock), 500'000);
    EXPECT_LE(caslock_lock_time_left_ms(lock), 600'000);

    const auto end = [&] {
        return caslock_hold_expires_at_ms(caslock_status_hold(status("job"), 0));
    };
    const auto first_end = end();
    EXPECT_TRUE(eventually(
        [&] { return caslock_lock_renew(lock, nullptr) == CASLOCK_OK && end() > first_end; }));

    EXPECT_EQ(caslock_lock_keep_for(lock, 7'200'000, nullptr), CASLOCK_OK);
    EXPECT_EQ(caslock_lock_release(lock, nullptr), CASLOCK_OK);
    EXPECT_EQ(caslock_lock_release(lock, nullptr), CASLOCK_OK);
    EXPECT_EQ(caslock_lock_held(lock), 0);
    EXPECT_GT(end(), first_end + 6'000'000);

    CText why;
    EXPECT_EQ(caslock_lock_why_lost(lock, why.out(), nullptr), CASLOCK_OK);
    EXPECT_STREQ(why, "");
    EXPECT_EQ(losses, 0);
}

TEST_P(CHolding, ARevokedLockIsLostToEveryCall) {
    std::atomic<int> losses = 0, replaced = 0;
    const auto lock = take(locker, "job");
    ASSERT_EQ(caslock_lock_on_lost(lock, count_loss, &replaced, nullptr), CASLOCK_OK);
    ASSERT_EQ(caslock_lock_on_lost(lock, count_loss, &losses, nullptr), CASLOCK_OK);
    Admin{rival}.revoke("job", {.reason = "maintenance"});

    EXPECT_EQ(caslock_lock_renew(lock, message.out()), CASLOCK_LOST);
    EXPECT_TRUE(says(message, "maintenance"));
    EXPECT_TRUE(eventually([&] { return losses == 1; }));
    EXPECT_EQ(replaced, 0);
    EXPECT_EQ(caslock_lock_held(lock), 0);
    CText text;
    EXPECT_EQ(caslock_lock_why_lost(lock, text.out(), nullptr), CASLOCK_OK);
    EXPECT_TRUE(says(text, "maintenance"));
    EXPECT_EQ(caslock_lock_fence_sql(lock, text.out(), nullptr), CASLOCK_LOST);
    EXPECT_EQ(text, nullptr);
    EXPECT_EQ(caslock_lock_keep_for(lock, 1000, nullptr), CASLOCK_LOST);
    EXPECT_EQ(caslock_lock_release(lock, nullptr), CASLOCK_LOST);
    EXPECT_EQ(losses, 1);
}

TEST_P(CHolding, ALeaseRunsOutWithManualRenewalOrAMaximumHold) {
    std::atomic<int> losses = 0;
    COptions bounded;
    caslock_acquire_options_set_lease(bounded, 1000);
    caslock_acquire_options_set_max_hold(bounded, 1);
    caslock_acquire_options_set_lease(options, 1000);
    caslock_acquire_options_set_renewal(options, CASLOCK_RENEWAL_MANUAL);
    const auto manual = take(locker, "manual", options), ended = take(locker, "bounded", bounded);
    for (const auto* lock : {&manual, &ended}) {
        ASSERT_EQ(caslock_lock_on_lost(*lock, count_loss, &losses, nullptr), CASLOCK_OK);
    }
    EXPECT_TRUE(eventually([&] { return losses == 2; }));
    EXPECT_TRUE(eventually([&] { return caslock_lock_time_left_ms(manual) == 0; }));
    EXPECT_TRUE(eventually([&] {
        return caslock_hold_state(caslock_status_hold(status("manual"), 0)) ==
               CASLOCK_STATE_EXPIRED;
    }));
}

TEST_P(CHolding, TheCallbackForALossMayFreeTheLock) {
    std::atomic<int> losses = 0;
    auto* early = take(locker, "early").release();
    ASSERT_EQ(caslock_lock_on_lost(early, free_at_loss, &losses, nullptr), CASLOCK_OK);
    auto* late = take(locker, "late").release();
    caslock_client_close(client);
    EXPECT_TRUE(eventually([&] { return losses == 1; }));

    EXPECT_EQ(caslock_lock_on_lost(late, free_at_loss, &losses, nullptr), CASLOCK_OK);
    EXPECT_EQ(losses, 2);
}

TEST_P(CHolding, ReleasesWithoutBlocking) {
    ASSERT_EQ(
        caslock_lock_release_async(take(locker, "job"), CAnswers::of_release, &answers, nullptr),
        CASLOCK_OK);
    EXPECT_EQ(answers.take().code, CASLOCK_OK);

    ASSERT_EQ(caslock_lock_release_async(take(locker, "job"), nullptr, nullptr, nullptr),
              CASLOCK_OK);
    const auto lock = take(locker, "job");
    Admin{rival}.revoke("job", {.reason = "maintenance"});
    ASSERT_EQ(caslock_lock_renew(lock, nullptr), CASLOCK_LOST);
    ASSERT_EQ(caslock_lock_release_async(lock, CAnswers::of_release, &answers, nullptr),
              CASLOCK_OK);
    const auto answer = answers.take();
    EXPECT_EQ(answer.code, CASLOCK_LOST);
    EXPECT_TRUE(says(answer.message.c_str(), "maintenance"));
}

TEST_P(CHolding, TheFencePassesOnlyWhileTheHoldStands) {
    const auto lock = take(locker, "it's 100% ?");
    CText fence;
    ASSERT_EQ(caslock_lock_fence_sql(lock, fence.out(), message.out()), CASLOCK_OK) << message;
    EXPECT_TRUE(passes(std::string{fence}));
    Admin{rival}.revoke("it's 100% ?", {.now = true});
    EXPECT_FALSE(passes(std::string{fence}));
}

}  // namespace
}  // namespace caslock::test
