// Taking a lock from its holder: by an operator, and by a waiter after failed attempts.
#include "harness/fixture.hpp"

namespace caslock::test {
namespace {

class Revoke : public LibraryTest {};
CASLOCK_TEST_ON(Revoke, all_backends());

TEST_P(Revoke, ThatOnlyTheReleaseFindsIsReportedLikeAnyLoss) {
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        auto lock = client().acquire("job", {.mode = mode, .renewal = Renewal::manual});
        const auto lost = lock.lost();
        admin().revoke("job", {.reason = "stuck", .now = true});
        EXPECT_ERROR(lost, lock.release());
        EXPECT_TRUE(contains(lock.why_lost(), "stuck"));
        EXPECT_TRUE(lost.stop_requested());
    }
}

TEST_P(Revoke, ThroughTheHoldersOwnClientIsALossAtOnce) {
    const Admin own{client()};
    const std::vector<std::function<void(const std::string&)>> ways{
        [&](auto& name) { own.revoke(name); }, [&](auto& name) { own.revoke(name, {.now = true}); },
        [&](auto& name) { own.reap({.prefix = name, .held_longer = 0s}); },
        [&](auto& name) {
            EXPECT_FALSE(client().try_acquire(name, {.wait = a_while, .break_after = {{1, 0s}}}));
        }};
    for (const auto& revoke : ways) {
        for (const auto mode : {Mode::exclusive, Mode::shared}) {
            const auto name = unique_name("job");
            const auto lock = client().acquire(name, {.lease = 2h, .mode = mode});
            const auto lost = lock.lost();
            // SQLite's clock counts milliseconds, and a hold of no age is not older than 0.
            ASSERT_TRUE(eventually([&] { return time_left(name) < 2h; }));
            revoke(name);
            EXPECT_FALSE(lock.held());
            EXPECT_TRUE(contains(lock.why_lost(), "revoked"));
            EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
        }
    }
}

TEST_P(Revoke, TellsTheHolderAndFreesTheLockWhenItLetsGo) {
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        auto lock =
            client().acquire("job", {.lease = 1h, .mode = mode, .renewal = Renewal::manual});
        const auto deadline = lock.deadline();
        const auto revoked = admin().revoke("job", {.reason = "stuck"});
        ASSERT_EQ(revoked.size(), 1);
        EXPECT_EQ(revoked[0].token, lock.token());
        EXPECT_TRUE(revoked[0].active);

        EXPECT_ERROR_SAYS(lost, "stuck", lock.renew());
        EXPECT_TRUE(becomes_lost(lock));
        EXPECT_EQ(lock.deadline(), deadline);
        EXPECT_FALSE(is_free("job"));

        EXPECT_ERROR_SAYS(lost, "stuck", lock.release());
        const auto evidence = only_hold("job");
        EXPECT_EQ(evidence.state, HoldState::revoked);
        EXPECT_FALSE(evidence.active);
        EXPECT_EQ(evidence.owner, lock.owner());
        EXPECT_EQ(evidence.mode, mode);
        EXPECT_EQ(evidence.note, "stuck");
        EXPECT_TRUE(is_free("job"));
    }
}

TEST_P(Revoke, IsNoticedInTheBackgroundAndFreesTheLockWhenTheLeaseEnds) {
    const auto lock = client().acquire("job", {.lease = short_lease});
    const auto end = admin().revoke("job", {.reason = "stuck"}).at(0).expires_at;
    const auto next = Pending{rival(), "job"}.lock();
    EXPECT_GE(only_hold("job").acquired_at, end);
    EXPECT_TRUE(lock.lost().stop_requested());
    EXPECT_TRUE(contains(lock.why_lost(), "stuck"));
}

TEST_P(Revoke, IsReportedByAReleaseThatComesFirst) {
    auto lock = client().acquire("job", {.renewal = Renewal::manual});
    admin().revoke("job", {.reason = "stuck"});
    EXPECT_ERROR_SAYS(lost, "stuck", lock.release());
    EXPECT_TRUE(is_free("job"));
}

TEST_P(Revoke, NowFreesTheLockAtOnceAndEndsAMinimumHold) {
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        auto lock = client().acquire("job", {.mode = mode, .min_hold = 1h});
        EXPECT_FALSE(admin().revoke("job", {.now = true}).at(0).active);
        const auto next = rival().try_acquire("job").value();
        EXPECT_GT(next.token(), lock.token());
        EXPECT_ERROR(lost, lock.release());
        EXPECT_NO_THROW(next.renew());
    }
    client().acquire("job", {.min_hold = 1h}).release();
    admin().revoke("job");
    EXPECT_FALSE(is_free("job"));
    Pending waiter{client(), "job"};
    ASSERT_TRUE(has_waiters("job", 1));
    admin().revoke("job", {.now = true});
    EXPECT_TRUE(waiter.result());
}

TEST_P(Revoke, ByTokenSparesEveryOtherHold) {
    const auto old = client().acquire("job").token();
    const auto first = client().acquire("job", {.mode = Mode::shared});
    const auto second = client().acquire("job", {.mode = Mode::shared});
    const auto third = client().acquire("job", {.mode = Mode::shared});
    EXPECT_ERROR(lost, admin().revoke("job", {.token = old}));
    EXPECT_EQ(admin().revoke("job", {.token = first.token()}).size(), 1);
    EXPECT_ERROR(lost, first.renew());
    EXPECT_NO_THROW(second.renew());

    admin().revoke("job");
    EXPECT_ERROR(lost, second.renew());
    EXPECT_ERROR(lost, third.renew());
}

TEST_P(Revoke, OfAFreeLockDoesNothing) {
    admin().init();
    EXPECT_TRUE(admin().revoke("job").empty());
    EXPECT_EQ(row_count(), 0);
    client().acquire("job").release();
    EXPECT_TRUE(admin().revoke("job", {.now = true}).empty());
    EXPECT_TRUE(admin().status("job").holds.empty());
}

class Breaking : public LibraryTest {
protected:
    static AcquireOptions after(int attempts, Duration min_age, Duration wait = {}) {
        return {.wait = wait, .break_after = BreakAfter{attempts, min_age}};
    }
};
CASLOCK_TEST_ON(Breaking, all_backends());

TEST_P(Breaking, RevokesAnOldHoldAndNeverOverlapsWithIt) {
    for (const bool queue : {true, false}) {
        const Recorder recorder;
        auto impatient = connect({.observer = recorder.observer()});
        auto stuck = client().acquire("job", {.lease = 2h});
        age("job", 1h);
        auto options = after(3, 30min);
        options.queue = queue;
        Pending waiter{impatient, "job", options};

        const auto broke = recorder.await(EventKind::broke);
        EXPECT_EQ(broke.token, stuck.token());
        EXPECT_EQ(broke.detail, stuck.owner());
        EXPECT_GE(broke.duration, 1h);
        EXPECT_ERROR_SAYS(lost, "3 failed attempts", stuck.renew());
        EXPECT_FALSE(waiter.ends_within(a_while));

        EXPECT_ERROR(lost, stuck.release());
        EXPECT_TRUE(waiter.result());
        EXPECT_EQ(recorder.count(EventKind::broke), 1);
    }
}

TEST_P(Breaking, NeedsBothTheAgeAndTheAttempts) {
    const auto lock = client().acquire("job");
    EXPECT_FALSE(rival().try_acquire("job", after(1, 1h, a_while)));
    EXPECT_FALSE(rival().try_acquire("job", after(1000, 0s, a_while)));
    EXPECT_FALSE(rival().try_acquire("job", after(2, 0s)));
    EXPECT_NO_THROW(lock.renew());

    EXPECT_FALSE(rival().try_acquire("job", after(1, 0s)));
    EXPECT_ERROR(lost, lock.renew());
}

TEST_P(Breaking, CountsAgainstOneTokenOnly) {
    const Recorder recorder;
    auto impatient = connect({.observer = recorder.observer()});
    const auto first = admin().try_acquire_detached("job").value();
    // The first pause is 2 to 4 s, and the second is cut short by the end of the wait.
    auto options = after(2, 0s, 5s);
    options.backoff = {.initial = 4s, .max = 1h, .multiplier = 100};
    options.queue = false;
    Pending waiter{impatient, "job", options};
    recorder.await(EventKind::waiting);
    edit_row("job", "version = version + 1, token = " + std::to_string(first + 1));
    EXPECT_FALSE(waiter.result());
    EXPECT_EQ(only_hold("job").state, HoldState::detached);
}

TEST_P(Breaking, TakesOnlyTheOldestSeatOfASemaphore) {
    auto options = after(1, 0s);
    options.mode = Mode::shared;
    options.limit = 2;
    const auto oldest = client().acquire("seats", {.mode = Mode::shared, .limit = 2});
    const auto youngest = client().acquire("seats", {.mode = Mode::shared, .limit = 2});
    EXPECT_FALSE(rival().try_acquire("seats", options));
    EXPECT_ERROR(lost, oldest.renew());
    EXPECT_NO_THROW(youngest.renew());
}

}  // namespace
}  // namespace caslock::test
