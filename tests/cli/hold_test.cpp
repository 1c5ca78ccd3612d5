// `caslock hold`, and the examples that use it.
#include "fixture.hpp"
#include "support/proxy.hpp"

#include <sys/prctl.h>
#include <nlohmann/json.hpp>

#include <csignal>

namespace caslock::test {

class HoldCommand : public CliTest {
protected:
    Process granted(Command arguments) {
        arguments.insert(arguments.begin(), "hold");
        Process holder = start(arguments);
        if (!eventually([&] { return holder.out().ends_with('\n'); }))
            throw std::runtime_error{holder.err()};
        return holder;
    }

    /// The `head` of an example, or 0.
    static pid_t work_of(const Process& script) {
        return std::stoi('0' +
                         run({"pgrep", "-g", std::to_string(script.pid()), "-x", "head"}).out);
    }

    /// Waits until there is one.
    static pid_t child_of(pid_t parent, const std::string& name) {
        std::string found;
        EXPECT_TRUE(eventually([&] {
            found = run({"pgrep", "-P", std::to_string(parent), "-x", name}).out;
            return !found.empty();
        }));
        return std::stoi(found);
    }
};
CASLOCK_TEST_ON(HoldCommand, all_backends());

TEST_P(HoldCommand, RenewsUntilItsInputCloses) {
    Process holder = granted({"--lease", "9", "a"});
    const auto first = status("a").holds.at(0);
    EXPECT_EQ(holder.out(), fmt::format("{}\n", first.token));
    holder.write("this is no end\n");
    EXPECT_TRUE(eventually([&] { return status("a").holds.at(0).expires_at > first.expires_at; }));
    EXPECT_TRUE(exits(shell(": | caslock hold -n -E 7 a"), 7));
    holder.close_input();
    EXPECT_TRUE(exits(holder, 0));
    EXPECT_FALSE(is_held("a"));
}

// Its caller may still be at work.
TEST_P(HoldCommand, ExitsOnALossAndLeavesTheLockToItsLease) {
    const Process holder = granted({"a", "--lease", "6"});
    admin_.revoke("a", {.reason = "stuck"});
    const auto revoked = status("a").holds.at(0);
    EXPECT_TRUE(exits(holder, 75, "stuck"));
    EXPECT_EQ(status("a").holds.at(0).expires_at, revoked.expires_at);
}

class HoldOnOneDatabase : public HoldCommand {};
CASLOCK_TEST_ON(HoldOnOneDatabase, backends({"postgresql"}));

TEST_P(HoldOnOneDatabase, ExitsAGraceBeforeALeaseThatCannotBeRenewed) {
    Proxy proxy{url()};
    const Process holder = granted({"--db", proxy.url(), "--lease", "6", "--grace", "3", "a"});
    proxy.freeze();
    EXPECT_TRUE(exits(holder, 75, "its lease is running out"));
    EXPECT_TRUE(is_held("a"));
}

TEST_P(HoldOnOneDatabase, TakesSetsAndSharedLocks) {
    const Process holder = granted({"-s", "b", "--also", "a", "--json", "--note", "n"});
    const auto grant = nlohmann::json::parse(holder.out());
    const auto hold = status("b").holds.at(0);
    EXPECT_EQ(hold.mode, Mode::shared);
    EXPECT_EQ(hold.note, "n");
    EXPECT_EQ(grant.at("name"), "b");
    EXPECT_EQ(grant.at("token"), hold.token);
    EXPECT_EQ(grant.at("tokens"), (std::vector{hold.token, status("a").holds.at(0).token}));
}

TEST_P(HoldOnOneDatabase, LeavesTheQueueWhenItsCallerHasGone) {
    const auto lock = client_.acquire("a");
    Process waiter = start({"hold", "a"});
    ASSERT_TRUE(eventually([&] { return !status("a").waiters.empty(); }));
    waiter.close_input();
    EXPECT_TRUE(exits(waiter, 1));
    EXPECT_EQ(waiter.out(), "");
    EXPECT_TRUE(status("a").waiters.empty());
}

TEST_P(HoldOnOneDatabase, ReleasesOnASignalFromItsCallerAlone) {
    const Process holder = granted({"--lease", "9", "a"});
    ASSERT_TRUE(exits(shell(fmt::format("kill {}", holder.pid())), 0));
    const auto end = status("a").holds.at(0).expires_at;
    EXPECT_TRUE(eventually([&] { return status("a").holds.at(0).expires_at > end; }));
    holder.signal(SIGTERM);
    EXPECT_TRUE(exits(holder, 128 + SIGTERM));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(HoldOnOneDatabase, DoesNotTakeTheOneThatAdoptsItForItsCaller) {
    // As a service manager does. The pipe stays open, since the script is still at work.
    ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    const Process shell{{"bash", "-c", "caslock hold --lease 9 a <&0 & echo hold $!; wait"},
                        environment()};
    ASSERT_TRUE(eventually([&] { return lines_of(shell.out()).size() == 2; }));
    shell.signal(SIGTERM);
    shell.wait();
    ::kill(static_cast<pid_t>(number_after(shell.out(), "hold ")), SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    const auto end = status("a").holds.at(0).expires_at;
    EXPECT_TRUE(eventually([&] { return status("a").holds.at(0).expires_at > end; }));
}

TEST_P(HoldOnOneDatabase, ExitsWithinTheLeaseThoughItsErrorsAreNotRead) {
    Proxy proxy{url()};
    const Process script{
        {"bash", "-c",
         "mkfifo full; exec 3<>full; dd if=/dev/zero of=full bs=1 count=1M "
         "oflag=nonblock 2>&-; caslock hold --db \"$0\" --lease 8 --grace 4 a 2>&3",
         proxy.url()},
        environment()};
    ASSERT_TRUE(script.prints("\n"));
    proxy.freeze();
    EXPECT_TRUE(exits(script, 75));
    EXPECT_TRUE(is_held("a"));
}

// The pipe has room for one page, so the write begins. The message is longer.
TEST_P(HoldOnOneDatabase, ExitsOnALossThoughItsLastMessageHangs) {
    const Process script{{"bash", "-c",
                          "mkfifo full; exec 3<>full; dd if=/dev/zero of=full bs=4096 count=15 "
                          "2>&-; caslock hold --lease 9 \"$0\" 2>&3",
                          std::string(max_name_bytes, '\x01')},
                         environment()};
    ASSERT_TRUE(script.prints("\n"));
    admin_.revoke(std::string(max_name_bytes, '\x01'));
    EXPECT_TRUE(exits(script, 75));
}

TEST_P(HoldOnOneDatabase, RefusesAnInputThatCannotStayOpen) {
    for (const auto* script :
         {"caslock hold a </dev/null", "caslock hold a <&-", "caslock hold a & wait $!"}) {
        const auto outcome = shell(script);
        EXPECT_TRUE(exits(outcome, 64, "must be a pipe")) << script;
        EXPECT_EQ(outcome.out, "");
    }
}

TEST_P(HoldOnOneDatabase, TheBashExampleStopsItsWorkOnALossAndOnACrash) {
    for (const bool crash : {false, true}) {
        const Process script{{"bash", source_path("examples/hold.bash")}, environment()};
        const pid_t work = child_of(script.pid(), "head");
        if (crash) {
            const auto owner = status("deploy").holds.at(0).owner;
            const auto keeper = std::stoi(owner.substr(owner.find(':') + 1));
            ASSERT_EQ(::kill(keeper, SIGKILL), 0);
        } else {
            admin_.revoke("deploy", {.now = true});
        }
        EXPECT_TRUE(dies(work)) << crash;
        EXPECT_TRUE(exits(script, 128 + SIGTERM));
    }
}

TEST_P(HoldOnOneDatabase, TheBashExampleKeepsItsLockWhileItCleansUpAfterASignal) {
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}) {
        const Process script{
            {"bash", "-c", R"(trap 'env echo cleaning; head -n 1; exit 0' $1; source "$0")",
             source_path("examples/hold.bash"), std::to_string(signal)},
            environment()};
        child_of(script.pid(), "head");
        script.signal_group(signal);
        ASSERT_TRUE(script.prints("cleaning")) << signal;
        EXPECT_TRUE(exits(shell("caslock run -w 0.3 deploy true"), 1)) << signal;
        script.write("\n");
        EXPECT_TRUE(exits(script, 0));
        EXPECT_TRUE(eventually([&] { return !is_held("deploy"); }, 20s)) << "it was not released";
    }
}

TEST_P(HoldOnOneDatabase, ServesTheExamples) {
    for (const char* program : {"bash", "php"}) {
        const Command example{program, source_path(fmt::format("examples/hold.{}", program))};
        const auto started = [&] {
            Process script{example, environment()};
            EXPECT_TRUE(script.prints("deploying")) << script.err();
            EXPECT_EQ(number_after(script.out(), "token "), status("deploy").holds.at(0).token);
            return script;
        };
        const Process finished = started();
        finished.write("\n");
        EXPECT_TRUE(exits(finished, 0));
        const Process killed = started();
        ASSERT_TRUE(eventually([&] { return work_of(killed) != 0; }));
        killed.signal(SIGKILL);
        EXPECT_TRUE(exits(caslock({"run", "-w", "0.3", "deploy", "true"}), 1)) << program;
        killed.write("\n");
        const Process revoked = started();
        ASSERT_TRUE(eventually([&] { return work_of(revoked) != 0; }));
        const pid_t work = work_of(revoked);
        admin_.revoke("deploy", {.now = true});
        // No lease is left for a grace period, so KILL may overtake PHP's own handler of TERM.
        EXPECT_TRUE(exits(revoked, 128 + SIGTERM, "revoked") ||
                    exits(revoked, 128 + SIGKILL, "revoked"));
        EXPECT_TRUE(dies(work));
    }
}

TEST_P(HoldOnOneDatabase, TheBashFunctionsSayWhyTheyTookNoLock) {
    EXPECT_TRUE(contains(shell("sh -c '. caslock-hold.bash'").err, "needs bash"));
    const Outcome help = shell(". caslock-hold.bash; caslock_hold --help");
    EXPECT_EQ(help.status, 1);
    EXPECT_TRUE(contains(help.err, "caslock hold --help")) << help.err;
}

TEST_P(HoldOnOneDatabase, TheBashFunctionsTakeAndReleaseInTurn) {
    const Outcome outcome = shell(R"(
        set -euC; . caslock-hold.bash
        look() { for name in a b; do caslock run -n $name echo -n free || echo -n held; done; echo; }
        caslock_hold a; caslock_hold --json b; echo "${caslock_token:0:1}"; wait; look
        caslock_hold -n -E 7 a || echo "busy $?"
        caslock_hold -n -E 0 a || echo "busy $?"
        (caslock_release || echo "subshell $?")
        { sleep 0.2; echo child; } &
        caslock_release; look
        caslock_release; look
        (caslock_hold a); caslock run -w 1m a echo after)");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out,
              "{\nheldheld\nbusy 7\nbusy 1\nsubshell 64\nchild\nheldfree\nfreefree\nafter\n");
}

TEST_P(HoldOnOneDatabase, TheBashFunctionsSpareADaemonThatHasClosedTheDescriptor) {
    const Process script{{"bash", "-c",
                          ". caslock-hold.bash; caslock_hold --lease 1h a || exit\n"
                          "setsid -f cli_probe {caslock_fd}>&-"},
                         environment()};
    EXPECT_TRUE(exits(script, 0));
    EXPECT_TRUE(eventually([&] { return !is_held("a"); }));
    script.write("alive\n");
    EXPECT_TRUE(eventually([&] { return contains(script.out(), "alive"); }));
}

TEST_P(HoldOnOneDatabase, StopsNeitherTheScriptsPipelineNorItsEarlierChildren) {
    const Process pipeline{{"bash", "-c",
                            "bash -c '. caslock-hold.bash; cli_probe <&0 & caslock_hold --lease 4 "
                            "a; echo held; sleep 600' | cat; echo piped $?"},
                           environment()};
    ASSERT_TRUE(pipeline.prints("held") && pipeline.prints("started"));
    admin_.revoke("a");
    EXPECT_TRUE(client_.try_acquire("a", {.wait = patience}));
    pipeline.write("alive\n");
    EXPECT_TRUE(pipeline.prints("alive"));
    EXPECT_TRUE(lacks(pipeline.out(), "signal"));
}

TEST_P(HoldOnOneDatabase, DoesNotWaitForWhatItsCallerStartsAfterLettingGo) {
    const Process script{{"bash", "-c", R"sh(
        coproc lock { caslock hold --guard $$ a; }
        read -r token <&"${lock[0]}"
        kill -STOP "$(pgrep -P "$lock_PID")"
        exec {lock[1]}>&-
        sh -c "kill -CONT \$(pgrep -P $lock_PID); exec caslock run a echo next")sh"},
                         environment()};
    EXPECT_TRUE(script.prints("next")) << script.err();
}

TEST_P(HoldOnOneDatabase, GuardsAScriptThatRunsItInACoprocess) {
    const auto script_with = [&](const std::string& work) {
        Process script{{"bash", "-c",
                        "coproc lock { caslock hold --lease 9 a || :; }; disown\n"
                        "read -r token <&${lock[0]}\n" +
                            work},
                       environment()};
        // Its child may print after it has ended.
        EXPECT_TRUE(eventually([&] { return !script.out().empty(); })) << script.err();
        return script;
    };
    for (const bool killed : {true, false}) {
        const Process script = script_with(killed ? "sh -c 'kill -9 $PPID; echo; exec head -n 1'; :"
                                                  : "head -n 1 <&0 & echo");
        script.wait();
        EXPECT_TRUE(exits(caslock({"run", "-w", "0.3", "a", "true"}), 1)) << killed;
        script.write("\n");
        EXPECT_TRUE(eventually([&] { return !is_held("a"); })) << killed;
    }
    const Process script = script_with("sh -c 'sleep 600 & echo $!; wait'; :");
    admin_.revoke("a", {.now = true});
    EXPECT_TRUE(dies(std::stoi(script.out())));
    EXPECT_TRUE(exits(script, 128 + SIGTERM));
}

TEST_P(HoldOnOneDatabase, RefusesToGuardWhatItCannotStop) {
    EXPECT_TRUE(exits(shell(": | caslock hold --guard 2147483647 a"), 64, "is not in /proc"));
    EXPECT_TRUE(
        exits(shell("mkfifo named; caslock hold --guard $$ a <>named"), 64, "unnamed pipe"));
}

}  // namespace caslock::test
