// A database that is down, frozen or cut off.
#include "harness/network.hpp"

namespace caslock::test {
namespace {

class Outage : public NetworkTest {
protected:
    void go_down() {
        proxy().refuse();
        proxy().kill_connections();
    }
};
CASLOCK_TEST_ON(Outage, server_backends());

TEST_P(Outage, IsAnErrorAndNeverBusyAndThenOver) {
    auto far = connect_far();
    const auto lock = far.acquire("held", {.lease = 1h});
    const auto deadline = lock.deadline();
    go_down();
    EXPECT_ERROR_SAYS(unavailable, far.database(), far.try_acquire("job"));
    EXPECT_ERROR(unavailable, far.try_acquire("held", {.wait = a_while}));
    EXPECT_ERROR(unavailable, lock.renew());
    EXPECT_TRUE(lock.held());
    EXPECT_EQ(lock.deadline(), deadline);

    proxy().heal();
    EXPECT_TRUE(far.try_acquire("job"));
    EXPECT_NO_THROW(lock.renew());
}

TEST_P(Outage, EveryCallEndsAgainstSilence) {
    auto far = connect_far({.timeout = 1s});
    auto newcomer = connect_to(proxy().url(), {.timeout = 1s});
    const Admin far_admin{far};
    auto locks = far.try_acquire_all({"a", "b", "c", "d"}, {.wait = patience, .lease = 1h}).value();
    const std::vector<std::function<void()>> calls{
        [&] { std::ignore = far.try_acquire("job"); },
        [&] { std::ignore = far.try_acquire("job", {.wait = 1s, .mode = Mode::shared}); },
        [&] { std::ignore = newcomer.acquire("job"); },
        [&] { locks[0].renew(); },
        [&] { locks[1].keep_for(1s); },
        [&] { locks[2].release(); },
        [&] { far_admin.init(); },
        [&] { std::ignore = far_admin.status("job"); },
        [&] { far_admin.revoke("job"); },
        [&] { far_admin.reap(); }};

    proxy().drop(Flow::both);
    const auto start = LeaseClock::now();
    in_parallel(calls.size(), [&](std::size_t index) {
        EXPECT_TRUE(throws(ErrorKind::unavailable, "", calls[index])) << index;
    });
    far.close();
    newcomer.close();
    EXPECT_LT(since(start), 30s);
}

TEST_P(Outage, ASetThatFailsDoesNotWaitAgainForWhatItGivesBack) {
    constexpr auto timeout = 8s;
    auto far = connect_far({.timeout = timeout});
    far.acquire("warm").release();
    std::atomic<LeaseClock::time_point> frozen_at;
    proxy().on_request("second", [&] {
        proxy().freeze();
        auto unset = LeaseClock::time_point{};
        frozen_at.compare_exchange_strong(unset, LeaseClock::now());
    });
    EXPECT_ERROR(unavailable, far.try_acquire_all({"first", "second"}, {.lease = 1h}));
    EXPECT_LT(since(frozen_at.load()), 2 * timeout);
    proxy().on_request("", nullptr);
    proxy().heal();
    EXPECT_TRUE(eventually([&] { return listed().empty(); }));
}

TEST_P(Outage, AHolderLearnsOfItsLossWithNoAnswerAndBeforeAnyoneElseIsGranted) {
    auto far = connect_far();
    const auto lock = far.acquire("job", {.lease = short_lease});
    proxy().freeze();
    const auto next = Pending{rival(), "job"}.lock();
    EXPECT_FALSE(lock.held());
    EXPECT_TRUE(becomes_lost(lock));

    // The renewals that were held back arrive now.
    proxy().heal();
    EXPECT_FALSE(far.try_acquire("job"));
    EXPECT_FALSE(lock.held());
    EXPECT_NO_THROW(next.renew());
}

TEST_P(Outage, OfOneSilentConnectionCostsNoLock) {
    auto far = connect_far();
    auto brief = far.acquire("brief", {.lease = 3 * short_lease});
    auto lasting = far.acquire("lasting", {.lease = 1h});
    // The renewal of the long lease hangs, and could afford to for longer than the short one lasts.
    const auto deadline = lasting.deadline();
    std::promise<void> swallowed;
    proxy().on_request("lasting", [&] {
        proxy().drop(Flow::requests);
        swallowed.set_value();
    });
    EXPECT_EQ(swallowed.get_future().wait_for(patience), std::future_status::ready);
    proxy().on_request("", nullptr);
    proxy().heal();
    EXPECT_TRUE(eventually([&] { return lasting.deadline() > deadline; }));
    EXPECT_NO_THROW(brief.release());
}

TEST_P(Outage, CallsThatHangLeaveAConnectionForRenewals) {
    auto far = connect_far({.connections = 2});
    const auto lock = far.acquire("kept", {.lease = 2 * short_lease});
    const auto hangs = at_request(proxy(), 1, [&] { proxy().drop(Flow::requests); });
    Pending first{far, "first"};
    Pending second{far, "second", {.mode = Mode::shared}};
    ASSERT_TRUE(eventually([&] { return hangs->load(); }));
    proxy().heal();

    const auto deadline = lock.deadline();
    EXPECT_TRUE(eventually([&] { return lock.deadline() > deadline || !lock.held(); }));
    EXPECT_TRUE(lock.held());
    proxy().kill_connections();
    EXPECT_TRUE(first.result());
    EXPECT_TRUE(second.result());
}

TEST_P(Outage, IsRiddenOutByAWait) {
    for (const auto wait : {Duration{}, Duration{1h}}) {
        const Recorder recorder;
        auto far = connect_far({.observer = recorder.observer()});
        auto holder = client().acquire("job");
        Pending waiter{far, "job", {.wait = wait}};
        ASSERT_TRUE(has_waiters("job", 1));
        go_down();
        ASSERT_TRUE(eventually([&] { return recorder.count(EventKind::retried) > 4; }));
        holder.release();
        proxy().heal();
        EXPECT_TRUE(waiter.result());
    }
}

TEST_P(Outage, EndsAWaitWithoutLimitAtTheOutageLimit) {
    auto far = connect_far({.outage_limit = 1s});
    go_down();
    const auto start = LeaseClock::now();
    EXPECT_ERROR(unavailable, Pending{far, "job"}.result());
    EXPECT_GE(since(start), 1s);
}

TEST_P(Outage, FromTheStartFailsAWaitWithoutLimitAtOnce) {
    auto far = connect_to(proxy().url(), {.outage_limit = 1h});
    go_down();
    EXPECT_ERROR(unavailable, Pending{far, "job"}.result());
}

TEST_P(Outage, FromTheStartIsRiddenOutByALimitedWaitOrWithNoOutageLimit) {
    for (const bool limited : {true, false}) {
        const Recorder recorder;
        auto far = connect_to(proxy().url(), {.outage_limit = limited ? Duration{} : forever,
                                              .observer = recorder.observer()});
        go_down();
        Pending waiter{far, "job", {.wait = limited ? 1h : 0h}};
        ASSERT_TRUE(eventually([&] { return recorder.count(EventKind::retried) > 4; }));
        proxy().heal();
        EXPECT_TRUE(waiter.result());
    }
}

TEST_P(Outage, IsRetriedByTheCallersBackoffUntilCancelled) {
    const Recorder recorder;
    auto far = connect_far({.observer = recorder.observer()});
    go_down();
    Pending waiter{far, "job", {.backoff = {.initial = 2ms, .max = 50ms, .multiplier = 3}}};
    ASSERT_TRUE(eventually([&] { return recorder.count(EventKind::retried) >= 6; }));
    waiter.cancel();
    EXPECT_ERROR(cancelled, waiter.result());

    Duration step = 2ms;
    for (const auto& event : recorder.events()) {
        if (event.kind != EventKind::retried) continue;
        EXPECT_EQ(event.name, "job");
        EXPECT_TRUE(contains(event.detail, "unavailable"));
        EXPECT_TRUE(between(event.duration, step / 2, step));
        step = std::min<Duration>(step * 3, 50ms);
    }
}

TEST_P(Outage, LeavesAnUnreleasedLockToItsLease) {
    const Recorder recorder;
    auto far = connect_far({.timeout = 1s, .log = recorder.logger()});
    auto locks = far.acquire_all({"destroyed", "released"}, {.lease = 3 * short_lease});
    go_down();
    EXPECT_ERROR(unavailable, locks[1].release());
    locks.clear();
    EXPECT_TRUE(recorder.logs("left to its lease"));
    far.close();
    proxy().heal();
    EXPECT_TRUE(rival().try_acquire_all({"destroyed", "released"}, {.wait = patience}));
}

}  // namespace
}  // namespace caslock::test
