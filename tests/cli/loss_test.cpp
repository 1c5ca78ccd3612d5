// The command never runs on without its lock.
#include "fixture.hpp"
#include "support/proxy.hpp"

#include <algorithm>
#include <csignal>

namespace caslock::test {

namespace {

pid_t child_named(const Process& parent, const std::string& name) {
    return std::stoi(run({"pgrep", "-P", std::to_string(parent.pid()), "-x", name}).out);
}

}  // namespace

class Loss : public CliTest {
protected:
    /// Takes the lock as the next host would, and then asks the old command for a sign of life.
    void expect_dead_before_the_next_holder(const Process& old) {
        const auto next = client_.try_acquire("a", {.wait = patience});
        ASSERT_TRUE(next);
        old.write("alive\n");
        EXPECT_TRUE(dies(probe_of(old)));
        EXPECT_TRUE(lacks(old.out(), "alive"));
    }
};
CASLOCK_TEST_ON(Loss, all_backends());

TEST_P(Loss, AKilledRunTakesItsCommandWithIt) {
    const Process holder = hold({"--lease", "3", "--grace", "1", "a"});
    holder.signal_group(SIGKILL);
    expect_dead_before_the_next_holder(holder);
    EXPECT_TRUE(contains(holder.out(), heard(SIGTERM)));
}

TEST_P(Loss, AStoppedRunLosesItsCommandInTime) {
    const Process holder = hold({"--lease", "3", "--grace", "1", "a"});
    holder.signal_group(SIGSTOP);
    expect_dead_before_the_next_holder(holder);
    EXPECT_TRUE(contains(holder.out(), heard(SIGTERM)));

    const Lock next = client_.acquire("a");
    holder.signal(SIGCONT);
    EXPECT_TRUE(exits(holder, 75, "\"a\""));
    EXPECT_NO_THROW(next.renew());
}

TEST_P(Loss, ARevokedRunStopsItsCommandAndThenLetsGo) {
    Process holder = hold({"--lease", "4", "--grace", "1", "--hold-on-success", "1h", "a"});
    EXPECT_TRUE(exits(caslock({"revoke", "a", "--reason", "stuck"}), 0, "revoked \"a\""));
    ASSERT_TRUE(holder.prints(heard(SIGTERM)));
    holder.close_input();
    EXPECT_TRUE(exits(holder, 75, "stuck"));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Loss, AWaiterBreaksAHoldWithoutOverlap) {
    const Process holder = hold({"--lease", "4", "--grace", "1", "a"});
    const Outcome too_young = caslock({"run", "-w", "0.3", "--break-after", "1", "a", "true"});
    EXPECT_TRUE(exits(too_young, 1));
    EXPECT_EQ(status("a").holds.at(0).state, HoldState::held);

    const Process breaker =
        start({"run", "--break-after", "3", "--break-min-age", "0.1", "a", "cli_probe"});
    ASSERT_TRUE(breaker.prints("started"));
    EXPECT_EQ(state_of(probe_of(holder)), 'Z');
    EXPECT_TRUE(breaker.prints("revoked \"a\""));
    EXPECT_TRUE(exits(holder, 75, "revoked"));
}

/// A server is cut off by a proxy. SQLite is kept from writing by a transaction.
class Outage : public Loss {
protected:
    Outage() {
        admin_.init();
        if (backend().is_server()) proxy_.emplace(url());
    }

    [[nodiscard]] std::string fragile_url() const { return proxy_ ? proxy_->url() : url(); }
    void freeze() { proxy_ ? proxy_->freeze() : sql().execute("BEGIN IMMEDIATE"); }
    void go_down() {
        if (!proxy_) return freeze();
        proxy_->refuse();
        proxy_->kill_connections();
    }
    void recover() { proxy_ ? proxy_->heal() : sql().execute("ROLLBACK"); }

private:
    std::optional<Proxy> proxy_;
};
CASLOCK_TEST_ON(Outage, all_backends());

TEST_P(Outage, StopsTheCommandBeforeTheLeaseEnds) {
    const Process holder = hold({"-w", "1m", "--db", fragile_url(), "--db-timeout", "2", "--lease",
                                 "3", "--grace", "1", "a"});
    freeze();
    if (backend().is_server()) expect_dead_before_the_next_holder(holder);
    EXPECT_TRUE(exits(holder, 75, "stopping the command"));
    EXPECT_TRUE(contains(holder.out(), heard(SIGTERM)));
    EXPECT_TRUE(dies(probe_of(holder)));
    recover();
}

TEST_P(Outage, IsAnErrorAndNeverBusy) {
    go_down();
    // A server that was never reached also fails a wait without limit.
    for (const char* wait :
         {"--nonblock", backend().is_server() ? "--exclusive" : "-w0", "-w0.1"}) {
        const Outcome outcome =
            caslock({"run", "--db", fragile_url(), "--db-timeout", "0.3", wait, "a", "pwd"});
        EXPECT_TRUE(exits(outcome, 69));
        EXPECT_EQ(outcome.out, "");
    }
    recover();
}

TEST_P(Outage, IsRiddenOutByALimitedWait) {
    go_down();
    const Process waiter = start(
        {"run", "--db", fragile_url(), "--db-timeout", "1", "-v", "-w", "1m", "a", "echo", "ran"});
    EXPECT_TRUE(waiter.prints("trying again"));
    EXPECT_EQ(waiter.out(), "");
    recover();
    EXPECT_TRUE(exits(waiter, 0, "ran\n"));
}

TEST_P(Outage, AtTheReleaseLeavesTheCommandsExitCode) {
    Process holder =
        hold({"-w", "1m", "--db", fragile_url(), "--db-timeout", "2", "--lease", "8", "a"});
    go_down();
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0, "could not release \"a\""));
    recover();
}

TEST_P(Outage, AtTheEndIsWaitedOutForTheReleaseAndForASuccess) {
    for (const std::string hold_on_success : {"0", "20h"}) {
        Process holder = hold({"-w", "1m", "--db", fragile_url(), "--db-timeout", "1", "--lease",
                               "1h", "--hold-on-success", hold_on_success, "a"});
        go_down();
        holder.close_input();
        EXPECT_TRUE(holder.prints("until its lease ends"));
        recover();
        EXPECT_TRUE(exits(holder, 0, "the database is back"));
        EXPECT_EQ(is_held("a"), hold_on_success != "0");
    }
    EXPECT_EQ(status("a").holds.at(0).state, HoldState::min_hold);
}

TEST_P(Outage, ThatKeepsASuccessFromBeingRecordedIsALoss) {
    Process holder = hold({"-w", "1m", "--db", fragile_url(), "--db-timeout", "1", "--lease", "8",
                           "--hold-on-success", "20h", "a"});
    go_down();
    holder.close_input();
    EXPECT_TRUE(exits(holder, 75, "may run again"));
    EXPECT_TRUE(lacks(holder.err(), "is back"));
    recover();
}

TEST_P(Outage, AtTheEndIsNotWaitedOutAfterASignal) {
    Process holder = hold({"-w", "1m", "--db", fragile_url(), "--db-timeout", "1", "--lease", "1h",
                           "--hold-on-success", "20h", "a"});
    go_down();
    holder.close_input();
    ASSERT_TRUE(holder.prints("until its lease ends"));
    holder.signal(SIGTERM);
    EXPECT_TRUE(exits(holder, 75, "may run again"));
    recover();
}

// A reaper skips a row that it cannot write, so a transaction is no outage to it.
class ServerOutage : public Outage {};
CASLOCK_TEST_ON(ServerOutage, server_backends());

TEST_P(ServerOutage, IsNamedAsTheCauseOfTheLoss) {
    const Process runner = hold({"-v", "--db", fragile_url(), "--lease", "4", "a"});
    const Process keeper = start({"hold", "-v", "--db", fragile_url(), "--lease", "4", "b"});
    ASSERT_TRUE(eventually([&] { return !keeper.out().empty(); }));
    go_down();
    for (const Process* holder : {&runner, &keeper}) {
        ASSERT_TRUE(exits(*holder, 75));
        const std::string label = "caslock: trying again: ";
        const auto lines = lines_of(holder->err());
        const auto loss = std::ranges::find_if(lines, [](const std::string& line) {
            return contains(line, "not renewed in time") || contains(line, "caslock: lost ");
        });
        ASSERT_NE(loss, lines.end()) << holder->err();
        EXPECT_TRUE(std::ranges::any_of(lines, [&](const std::string& line) {
            return line.starts_with(label) && contains(*loss, line.substr(label.size()));
        })) << holder->err();
    }
    recover();
}

TEST_P(ServerOutage, DoesNotEndAReaperThatRepeats) {
    abandon("a");
    go_down();
    const Process reaper =
        start({"reap", "--db", fragile_url(), "--db-timeout", "1", "--every", "0.2"});
    EXPECT_TRUE(reaper.prints("caslock: "));
    recover();
    EXPECT_TRUE(reaper.prints("freed \"a\""));
}

/// A script in which a write to `pipe` blocks.
std::string after_filling_a_pipe(const std::string& script) {
    return "mkfifo pipe; exec 3<>pipe; dd if=/dev/zero of=pipe oflag=nonblock bs=4096 "
           "count=1024; " +
           script;
}

class Stopping : public Loss {};
CASLOCK_TEST_ON(Stopping, backends({"sqlite"}));

TEST_P(Stopping, BeginsAGraceBeforeTheLastLeaseEnds) {
    const Process holder = hold({"--lease", "4", "--grace", "2", "--max-hold", "1ms", "a"});
    const Time end = status("a").holds.at(0).expires_at;
    expect_dead_before_the_next_holder(holder);
    EXPECT_TRUE(exits(holder, 75, "--max-hold"));
    const Time term{Duration{number_after(holder.out(), heard(SIGTERM))}};
    EXPECT_GT(term, end - 3s);
    EXPECT_LT(term, end - 1s);
}

TEST_P(Stopping, KillsAGraceAfterTermEvenWithALongLease) {
    const Process holder = hold({"--lease", "1h", "--grace", "0.2", "a"});
    holder.signal(SIGKILL);
    EXPECT_TRUE(dies(probe_of(holder)));
}

TEST_P(Stopping, ReachesACommandThatIsStoppedAndInheritedAnIgnoredTerm) {
    const Process holder{
        {"sh", "-c", "trap '' TERM; exec caslock run --lease 1h a -c 'echo started $$; exec cat'"},
        environment()};
    ASSERT_TRUE(holder.prints("started"));
    const pid_t command = probe_of(holder);
    kill(command, SIGSTOP);
    holder.signal(SIGKILL);
    EXPECT_TRUE(dies(command));
}

TEST_P(Stopping, SurvivesTheDeathOfEveryCaslockProcess) {
    const Process holder = hold({"--lease", "1h", "a"});
    holder.signal(SIGSTOP);
    kill(child_named(holder, "caslock-guard"), SIGKILL);
    holder.signal(SIGKILL);
    EXPECT_TRUE(dies(probe_of(holder)));
}

TEST_P(Stopping, SurvivesThatDeathInAsManyGroupsAsTheGuardKeeps) {
    constexpr std::size_t groups = 256;
    const auto script = fmt::format(
        "for i in $(seq {}); do setsid sleep 100 & echo $!; done; echo $$; exec sleep 100",
        groups - 1);
    const Process holder = start({"run", "--lease", "1h", "a", "-c", script});
    ASSERT_TRUE(eventually([&] { return lines_of(holder.out()).size() == groups; }));
    const pid_t guard = child_named(holder, "caslock-guard");
    // It has two descriptors for each.
    ASSERT_TRUE(eventually([&] {
        const std::filesystem::directory_iterator open{fmt::format("/proc/{}/fd", guard)};
        return static_cast<std::size_t>(std::distance(begin(open), end(open))) > 2 * groups + 2;
    }));
    holder.pause();
    kill(guard, SIGKILL);
    holder.signal(SIGKILL);
    for (const std::string& pid : lines_of(holder.out())) ASSERT_TRUE(dies(std::stoi(pid)));
}

TEST_P(Stopping, SurvivesTheStopOfEveryCaslockProcess) {
    const Process holder = hold({"--lease", "3", "a"});
    holder.signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return state_of(holder.pid()) == 'T'; }));
    kill(child_named(holder, "caslock-guard"), SIGSTOP);
    EXPECT_TRUE(dies(probe_of(holder)));
    holder.signal(SIGCONT);
    EXPECT_TRUE(exits(holder, 75));
}

TEST_P(Stopping, ReachesTheCommandOfANestedRun) {
    const Process outer = start({"run", "--lease", "1h", "--grace", "1", "a", "--", "caslock",
                                 "run", "--lease", "1h", "b", "cli_probe"});
    ASSERT_TRUE(outer.prints("started"));
    outer.signal(SIGKILL);
    EXPECT_TRUE(dies(probe_of(outer)));
    EXPECT_TRUE(contains(outer.out(), heard(SIGTERM)));
}

TEST_P(Stopping, ReachesTheCommandOfANestedRunThatWouldContinue) {
    for (const bool guard_dies : {false, true}) {
        const std::string name = guard_dies ? "a" : "b";
        const Process outer =
            start({"run", "--lease", "1h", "--grace", "0.5", name, "--", "caslock", "run",
                   "--on-loss=continue", name + "-inner", "cli_probe"});
        ASSERT_TRUE(outer.prints("started"));
        outer.signal(SIGSTOP);
        if (guard_dies) kill(child_named(outer, "caslock-guard"), SIGKILL);
        outer.signal(SIGKILL);
        EXPECT_TRUE(dies(probe_of(outer))) << guard_dies;
    }
}

TEST_P(Stopping, ReachesAGroupThatTheCommandMade) {
    for (const int signal : {SIGKILL, SIGSTOP}) {
        // The subshell ends, so nothing leads from the first group to timeout's.
        const Process holder = start({"run", "--lease", "3", "--grace", "1", "a", "-c",
                                      "exec 3<&0; (timeout 60 cli_probe <&3 &); sleep 60"});
        ASSERT_TRUE(holder.prints("started"));
        holder.signal(signal);
        expect_dead_before_the_next_holder(holder);
        EXPECT_TRUE(contains(holder.out(), heard(SIGTERM)));
    }
}

TEST_P(Stopping, ReachesSuchAGroupWhenTheGuardIsKilled) {
    const Process holder = start({"run", "--lease", "1h", "a", "-c", "timeout 60 cli_probe; :"});
    ASSERT_TRUE(holder.prints("started"));
    kill(child_named(holder, "caslock-guard"), SIGKILL);
    EXPECT_TRUE(exits(holder, 75));
    EXPECT_TRUE(dies(probe_of(holder)));
}

TEST_P(Stopping, ReachesAGroupThatIsMadeInTheGraceAndOutlivesTheGuard) {
    const Process holder = start({"run", "--lease", "8", "--grace", "4", "--max-hold", "1ms", "a",
                                  "-c", "trap 'timeout 600 cli_probe' TERM; sleep 600 & wait"});
    ASSERT_TRUE(holder.prints("started"));
    kill(child_named(holder, "caslock-guard"), SIGKILL);
    EXPECT_TRUE(exits(holder, 75));
    EXPECT_TRUE(dies(probe_of(holder)));
}

TEST_P(Stopping, ReachesSuchAGroupWhenStandardErrorIsBlocked) {
    const Process holder{
        {"sh", "-c",
         after_filling_a_pipe("exec caslock run --lease 3 a -c 'timeout 600 cli_probe; :' 2>pipe")},
        environment()};
    ASSERT_TRUE(holder.prints("started"));
    admin_.revoke("a", {.now = true});
    EXPECT_TRUE(dies(probe_of(holder)));
}

TEST_P(Stopping, SparesAStrangerWhoseRunHadTheSameGroupNumber) {
    const Process holder = hold({"--lease", "1h", "a"});
    const auto variable = fmt::format("CASLOCK_ANCESTORS= {}=other ", probe_of(holder));
    const Process stranger{{"env", variable, "cli_probe"}, environment()};
    ASSERT_TRUE(stranger.prints("started"));

    kill(child_named(holder, "caslock-guard"), SIGKILL);
    EXPECT_TRUE(exits(holder, 75));
    stranger.write("alive\n");
    EXPECT_TRUE(stranger.prints("alive"));
}

TEST_P(Stopping, IsNotCausedByABlockedStandardError) {
    // The pipe is full before `run` starts, and is read only after more than a lease.
    const Outcome outcome = shell(after_filling_a_pipe(
        "caslock run -v --lease 3 a -c 'sleep 4; head -c 8192 pipe >/dev/null' 2>pipe"));
    EXPECT_TRUE(exits(outcome, 0));
}

TEST_P(Stopping, FollowsTheLossOfAnyOfItsNames) {
    const Process holder = hold({"--lease", "4", "a", "--also", "b"});
    admin_.revoke("b");
    EXPECT_TRUE(exits(holder, 75, "lost \"b\""));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Stopping, ALossFoundAtTheReleaseIsStillALoss) {
    Process holder = hold({"--lease", "1h", "a"});
    admin_.revoke("a", {.now = true});
    holder.close_input();
    EXPECT_TRUE(exits(holder, 75, "\"a\""));
}

TEST_P(Stopping, DoesNotFollowTheGuardsDeathWithOnLossContinue) {
    Process holder = hold({"--on-loss=continue", "--lease", "1h", "a"});
    const pid_t guard = child_named(holder, "caslock-guard");
    kill(guard, SIGKILL);
    ASSERT_TRUE(dies(guard));
    holder.write("alive\n");
    EXPECT_TRUE(holder.prints("alive"));
    EXPECT_TRUE(is_held("a"));
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Stopping, IsOnlyAWarningWithOnLossContinue) {
    Process holder = hold({"--on-loss=continue", "--lease", "2", "a"});
    admin_.revoke("a");
    ASSERT_TRUE(holder.prints("the command goes on"));
    const auto next = client_.try_acquire("a", {.wait = patience});
    EXPECT_TRUE(next);
    holder.write("alive\n");
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0, "alive"));
    EXPECT_TRUE(lacks(holder.out(), "signal"));
}

}  // namespace caslock::test
