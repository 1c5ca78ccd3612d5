// Which commands `run` lets in, and when.
#include "fixture.hpp"

#include <sys/utsname.h>

#include <csignal>
#include <future>
#include <list>

namespace caslock::test {

class Running : public CliTest {};
CASLOCK_TEST_ON(Running, all_backends());

TEST_P(Running, GivesTheCommandItsNameAndARisingToken) {
    const Command words{"run", "a b", "--", "printenv", "CASLOCK_NAME", "CASLOCK_TOKEN"};
    const Outcome first = caslock(words);
    ASSERT_TRUE(exits(first, 0));
    EXPECT_EQ(first.err, "");
    EXPECT_LT(number_after(first.out, "a b\n"), number_after(caslock(words).out, "a b\n"));
    EXPECT_FALSE(is_held("a b"));
}

TEST_P(Running, LosesNoUpdateAmongManyThatStartOnAnEmptyDatabase) {
    write_file(dir() / "counter", "0");
    std::list<Process> runs;
    while (runs.size() < 16) {
        runs.push_back(
            start({"run", "a", "-c", "read n <counter; sleep 0.01; echo $((n + 1)) >counter"}));
    }
    for (const Process& process : runs) EXPECT_TRUE(exits(process, 0));
    EXPECT_EQ(read_file(dir() / "counter"), "16\n");
}

TEST_P(Running, GivesUpOnABusyLockInSilence) {
    const Lock lock = client_.acquire("a", {.lease = 1h});
    const Outcome at_once = caslock({"run", "-n", "a", "echo", "ran"});
    EXPECT_EQ(at_once.status, 1);
    EXPECT_EQ(at_once.out + at_once.err, "");

    const auto begun = std::chrono::steady_clock::now();
    const Outcome later = caslock({"run", "-w", "0.3", "-E", "42", "a", "echo", "ran"});
    EXPECT_GE(std::chrono::steady_clock::now() - begun, 300ms);
    EXPECT_EQ(later.status, 42);
    EXPECT_EQ(later.out + later.err, "");
    EXPECT_TRUE(status("a").waiters.empty());
}

TEST_P(Running, ServesWaitersInArrivalOrder) {
    Process holder = hold({"a"});
    Process first = queue_for("a");
    Process leaver = queue_for("a");
    const Process last = queue_for("a");
    leaver.signal(SIGTERM);
    EXPECT_TRUE(exits(leaver, 128 + SIGTERM));
    EXPECT_EQ(leaver.out(), "");
    EXPECT_EQ(status("a").waiters.size(), 2);

    holder.close_input();
    ASSERT_TRUE(first.prints("started"));
    EXPECT_EQ(last.out(), "");
    first.close_input();
    EXPECT_TRUE(last.prints("started"));
}

TEST_P(Running, KeepsTheLockPastItsFirstLease) {
    Process holder = hold({"--lease", "3", "--grace", "0.1", "a"});
    const HoldInfo first = status("a").holds.at(0);
    ASSERT_TRUE(eventually([&] { return status("a").now > first.expires_at; }));
    EXPECT_FALSE(client_.try_acquire("a"));
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0));
    EXPECT_TRUE(lacks(holder.out(), "signal"));
}

TEST_P(Running, HoldsOnAfterSuccessButNotAfterFailure) {
    const auto nightly = [&](const std::string& script) {
        return caslock({"run", "-n", "--hold-on-success", "20h", "nightly", "-c", script});
    };
    EXPECT_TRUE(exits(nightly("exit 3"), 3));
    EXPECT_TRUE(exits(nightly("echo ran"), 0, "ran"));
    EXPECT_TRUE(exits(nightly("exit 4"), 1));
    const LockInfo lock = status("nightly");
    EXPECT_EQ(lock.holds.at(0).state, HoldState::min_hold);
    EXPECT_GT(lock.holds.at(0).expires_at - lock.now, 19h);
}

TEST_P(Running, KeepsAMinimumHoldEvenAfterFailure) {
    EXPECT_TRUE(exits(caslock({"run", "--min-hold", "1h", "a", "-c", "exit 3"}), 3));
    EXPECT_FALSE(client_.try_acquire("a"));
}

TEST_P(Running, SharesALockUntilAWriterWaits) {
    Process one = hold({"-s", "a"});
    Process two = hold({"--shared", "a"});
    const Process writer = queue_for("a", {"-x"});
    EXPECT_TRUE(exits(caslock({"run", "-s", "-n", "a", "true"}), 1));
    one.close_input();
    EXPECT_TRUE(exits(one, 0));
    EXPECT_EQ(writer.out(), "");
    two.close_input();
    EXPECT_TRUE(writer.prints("started"));
}

TEST_P(Running, AdmitsNoMoreThanTheLimit) {
    Process one = hold({"--limit", "2", "a"});
    const Process two = hold({"--limit", "2", "a"});
    const Process three = queue_for("a", {"--limit", "2"});
    EXPECT_EQ(three.out(), "");
    one.close_input();
    EXPECT_TRUE(three.prints("started"));
}

TEST_P(Running, TakesSeveralNamesOrNone) {
    Lock busy = client_.acquire("c");
    EXPECT_TRUE(exits(caslock({"run", "-n", "b", "--also", "a", "--also", "c", "true"}), 1));
    EXPECT_FALSE(is_held("a") || is_held("b"));

    busy.release();
    Process all = start({"run", "b", "--also", "a", "--also", "c", "--also", "b", "-c",
                         "echo $CASLOCK_NAME $CASLOCK_TOKENS; exec cli_probe"});
    ASSERT_TRUE(all.prints("started"));
    const auto token = [&](const char* name) { return status(name).holds.at(0).token; };
    EXPECT_EQ(lines_of(all.out()).at(0),
              fmt::format("b {} {} {}", token("b"), token("a"), token("c")));
    all.close_input();
    EXPECT_TRUE(exits(all, 0));
    EXPECT_FALSE(is_held("a") || is_held("b") || is_held("c"));
}

TEST_P(Running, RefusesToWaitForItsAncestor) {
    const Outcome outcome = shell("caslock run a -- caslock run b -- caslock run a -- echo ran");
    EXPECT_TRUE(exits(outcome, 76, "\"a\" is held by the caslock run that started this command"));
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(exits(shell("caslock run a -- env -u CASLOCK_ANCESTORS caslock run a true"), 76));
}

TEST_P(Running, ExitsWith76WhenItClosesACycle) {
    Session session = client_.session();
    const Lock last = session.acquire("c");
    Lock gate = client_.acquire("b");
    const Process all = queue_for("b", {"--also", "a", "--also", "c"});
    auto first = std::async(std::launch::async,
                            [&] { return session.try_acquire("a", {.wait = patience}); });
    ASSERT_TRUE(eventually([&] { return !status("a").waiters.empty(); }));
    gate.release();
    EXPECT_TRUE(exits(all, 76, "deadlock"));
    EXPECT_EQ(all.out(), "");
    EXPECT_TRUE(first.get());
}

TEST_P(Running, RefusesATableOfANewerFormat) {
    admin_.init();
    sql().execute("UPDATE " + table() + "_meta SET format = 99");
    const Outcome outcome = caslock({"run", "-w", "1h", "a", "echo", "ran"});
    EXPECT_TRUE(exits(outcome, 78, "99"));
    EXPECT_EQ(outcome.out, "");
}

class Flags : public CliTest {};
CASLOCK_TEST_ON(Flags, backends({"sqlite"}));

TEST_P(Flags, MeanWhatTheyMeanToFlock) {
    const Lock lock = client_.acquire("a");
    for (const std::string flags :
         {"-nE7", "--nb -E 7", "--nonblock --conflict-exit-code 7", "--nonblocking -x -E7",
          "-w 0 -e -E 7", "--wait .1 --exclusive -E 7", "--timeout=0.1 --shared -E 7"}) {
        EXPECT_TRUE(exits(shell("caslock run " + flags + " a true"), 7)) << flags;
    }
    EXPECT_EQ(caslock({"run", "b", "--command", "echo $0 | tr / :"}).out, ":bin:sh\n");
}

TEST_P(Flags, VerboseTellsEachStepOnStandardError) {
    Lock lock = client_.acquire("a");
    EXPECT_TRUE(exits(caslock({"run", "--verbose", "-n", "a", "true"}), 1, lock.owner()));
    const Process waiter = start({"run", "--verbose", "a", "true"});
    ASSERT_TRUE(waiter.prints("waiting for \"a\", held by " + lock.owner()));
    lock.release();
    EXPECT_TRUE(exits(waiter, 0, "got \"a\" after"));
    EXPECT_TRUE(contains(waiter.err(), "released \"a\""));
    EXPECT_EQ(waiter.out(), "");
}

TEST_P(Flags, PerHostAddsTheHostToTheName) {
    utsname host{};
    ASSERT_EQ(uname(&host), 0);
    const Process holder = hold({"--per-host", "a"});
    EXPECT_TRUE(is_held(fmt::format("a@{}", +host.nodename)));
    EXPECT_FALSE(is_held("a"));
    EXPECT_TRUE(exits(caslock({"status", "--per-host", "a"}), 0, " held "));
}

TEST_P(Flags, ANestedRunMayTakeWhatItsAncestorDoesNotHold) {
    EXPECT_TRUE(exits(shell("caslock run a -- caslock run b -- echo ran"), 0, "ran"));
    EXPECT_TRUE(exits(shell("caslock run a -- caslock run --local a -- echo ran"), 0, "ran"));
    EXPECT_TRUE(exits(shell("caslock run -s a -- caslock acquire a"), 76));
}

}  // namespace caslock::test
