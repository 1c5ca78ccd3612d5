// Being a guest in a program: output, signals, fork and closing.
#include "harness/network.hpp"

#include <csignal>

namespace caslock::test {
namespace {

class HostProgram : public LibraryTest {};
CASLOCK_TEST_ON(HostProgram, all_backends());

TEST_P(HostProgram, SeesNoOutputAndKeepsItsSignalHandlers) {
    for (const bool has_handler : {false, true}) {
        std::optional<Proxy> proxy;
        if (backend().is_server()) proxy.emplace(url());
        Worker host{proxy ? proxy->url() : url(), table()};
        if (has_handler) host.ask("catch-sigpipe");
        const auto signals = host.ask("signals");

        host.hold("job");
        if (proxy) proxy->kill_connections();
        EXPECT_EQ(host.ask("release job"), "ok");
        EXPECT_EQ(host.ask("signals"), signals);
        host.close_input();
        EXPECT_EQ(host.wait(), 0);
        EXPECT_FALSE(host.has_answer());
        EXPECT_EQ(host.err(), "");
        // The next DDL finds most of its work done, of which PostgreSQL sends notices.
        sql().execute("DROP TABLE " + table() + "_meta");
    }
}

TEST_P(HostProgram, GetsTheSignalsThatItBlocksAndTheLibrarysThreadsDoNot) {
    auto host = spawn();
    host.hold("job");
    EXPECT_EQ(host.ask("block-sigterm"), "ok");
    host.signal(SIGTERM);
    EXPECT_EQ(host.ask("release job"), "ok");
}

TEST_P(HostProgram, InAForkedChildInheritsNothingAndMayStartAnew) {
    auto host = spawn();
    host.hold("job lease=1h");
    ASSERT_EQ(host.ask("fork"), "child");
    EXPECT_EQ(host.ask("held job"), "no");
    EXPECT_TRUE(contains(host.ask("try other"), "invalid: "));
    EXPECT_TRUE(contains(host.ask("release job"), "lost: "));

    EXPECT_EQ(host.ask("close"), "ok");
    EXPECT_EQ(host.ask("try job"), "busy");
    host.hold("other");
    EXPECT_FALSE(is_free("other"));
    ASSERT_EQ(host.ask("exit"), "parent after 0");
    EXPECT_EQ(host.ask("release job"), "ok");
    EXPECT_TRUE(is_free("job"));
}

TEST_P(HostProgram, ThatCannotStartThreadsGetsAnErrorAndLeavesNoLock) {
    admin().init();
    // Each warms up more of the client, so that a later thread is the first to be refused.
    for (const std::string warm_up : {"signals", "detach warm", "try warm2"}) {
        for (const std::string order : {"try job min-hold=1h", "try-all job other"}) {
            auto host = spawn();
            host.ask(warm_up);
            EXPECT_EQ(host.ask("no-threads"), "ok");
            const auto answer = host.ask(order);
            if (answer.starts_with("granted")) {
                admin().revoke("job", {.now = true});
            } else {
                EXPECT_TRUE(contains(answer, "unavailable: "));
                EXPECT_TRUE(contains(answer, "thread"));
            }
            EXPECT_EQ(host.ask("close"), "ok");
            EXPECT_TRUE(is_free("job"));
        }
    }
}

TEST_P(HostProgram, ThatCannotStartThreadsMayStillWait) {
    auto holder = client().acquire("job", {.lease = 2h});
    age("job", 1h);
    auto host = spawn();
    host.hold("warm");
    EXPECT_EQ(host.ask("no-threads"), "ok");
    EXPECT_EQ(host.ask("try job wait=300ms"), "busy");
}

TEST_P(HostProgram, ThatCannotStartThreadsMayCloseItsClientOnALoss) {
    auto host = spawn();
    host.hold("job lease=3s");
    EXPECT_EQ(host.ask("close-on-loss job"), "ok");
    EXPECT_EQ(host.ask("no-threads"), "ok");
    admin().revoke("job");
    EXPECT_EQ(host.answer(), "closed") << host.err();
}

TEST_P(HostProgram, MayLockAndConnectInAStaticDestructor) {
    auto host = spawn();
    EXPECT_EQ(host.ask("lock-at-exit"), "ok");
    EXPECT_EQ(host.ask("exit"), "busy");
    EXPECT_EQ(host.wait(), 0) << host.err();
    EXPECT_TRUE(is_free("late"));
}

class Closing : public LibraryTest {};
CASLOCK_TEST_ON(Closing, all_backends());

TEST_P(Closing, CancelsWaitsAndRefusesNewRequests) {
    const auto holder = rival().acquire("job");
    auto session = client().session();
    const Admin own{client()};
    Pending waiter{client(), "job"};
    ASSERT_TRUE(has_waiters("job", 1));
    client().close();
    client().close();
    EXPECT_TRUE(admin().status("job").waiters.empty());
    EXPECT_ERROR(cancelled, waiter.result());
    EXPECT_ERROR(cancelled, client().try_acquire("other"));
    EXPECT_ERROR(cancelled, session.try_acquire("other"));
    EXPECT_ERROR(cancelled, own.status("other"));
}

TEST_P(Closing, TellsHoldersBeforeAnyoneElseCanBeGranted) {
    const auto lock = client().acquire("job");
    std::optional<bool> was_free;
    const std::stop_callback on_loss{lock.lost(), [&] { was_free = is_free("job"); }};
    client().close();
    EXPECT_EQ(was_free, false);
    EXPECT_TRUE(is_free("job"));
}

TEST_P(Closing, TellsEveryHolderThoughACallbackBlocks) {
    const auto locks = client().acquire_all({"a", "b"}, {.lease = short_lease});
    const std::array losses{locks[0].lost(), locks[1].lost()};
    const auto await_both = [&] {
        EXPECT_TRUE(eventually(
            [&] { return std::ranges::all_of(losses, &std::stop_token::stop_requested); }));
    };
    const std::stop_callback first{losses[0], await_both};
    const std::stop_callback second{losses[1], await_both};
    client().close();
    await_both();
}

TEST_P(Closing, ASecondTimeWaitsForTheFirstUnlessInACallback) {
    const auto lock = client().acquire("job", {.lease = 1h});
    const std::stop_callback on_loss{lock.lost(), [&] {
                                         client().close();
                                         std::this_thread::sleep_for(a_while);
                                     }};
    in_parallel(2, [&](std::size_t) {
        client().close();
        EXPECT_TRUE(listed().empty());
    });
}

TEST_P(Closing, AmidRequestsLeavesNothingHeld) {
    admin().init();
    std::atomic<int> grants{};
    in_parallel(7, [&](std::size_t thread) {
        if (thread == 0) {
            EXPECT_TRUE(eventually([&] { return grants > 10; }));
            return client().close();
        }
        EXPECT_ERROR(cancelled, [&] {
            for (int round = 0; round < 100'000; ++round, ++grants) {
                std::ignore = client().acquire(std::to_string(thread / 2), {.lease = 1h});
            }
        }());
    });
    EXPECT_EQ(listed(), Names{});
}

TEST_P(Closing, ComesWithAnAssignmentButNotWithAMove) {
    const auto lock = client().acquire("job");
    auto moved = std::move(client());
    EXPECT_NO_THROW(lock.renew());
    EXPECT_ERROR(invalid, client().try_acquire("job"));
    moved = connect();
    EXPECT_FALSE(lock.held());
    EXPECT_TRUE(moved.try_acquire("job"));
}

TEST_P(Closing, MayBeDoneByACallback) {
    const auto kept = client().acquire("kept", {.lease = 1h});
    const auto doomed = client().acquire("doomed", {.lease = 1s, .renewal = Renewal::manual});
    const std::stop_callback on_loss{doomed.lost(), [&] { client().close(); }};
    EXPECT_TRUE(Pending(rival(), "kept").result());
}

}  // namespace
}  // namespace caslock::test
