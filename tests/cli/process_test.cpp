// `run` as a wrapper: exit codes, streams, signals and the process group.
#include "fixture.hpp"

#include <csignal>

namespace caslock::test {

class Wrapping : public CliTest {};
CASLOCK_TEST_ON(Wrapping, backends({"sqlite"}));

TEST_P(Wrapping, PassesOnHowTheCommandEnded) {
    write_file(dir() / "text", "not a program");
    EXPECT_TRUE(exits(caslock({"run", "a", "-c", "exit 42"}), 42));
    EXPECT_TRUE(exits(caslock({"run", "a", "-c", "kill -KILL $$"}), 128 + SIGKILL));
    EXPECT_TRUE(exits(caslock({"run", "a", "./text"}), 126, "Permission denied"));
    EXPECT_TRUE(exits(caslock({"run", "a", "no-such-program"}), 127, "no-such-program"));
    EXPECT_TRUE(exits(caslock({"run", "a", "--", "echo hi"}), 127, "put -c in place of --"));
    EXPECT_TRUE(exits(shell("trap '' CHLD; exec caslock run a -c 'exit 42'"), 42));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Wrapping, LeavesTheStreamsToTheCommand) {
    const Outcome outcome = shell("printf 'in\\0put' | caslock run a -c 'cat; echo error >&2'");
    EXPECT_EQ(outcome.out, std::string("in\0put", 6));
    EXPECT_EQ(outcome.err, "error\n");
    EXPECT_TRUE(exits(shell("caslock run -v a -c 'test ! -e /dev/fd/0' <&- >&- 2>&-"), 0));
}

TEST_P(Wrapping, HandsDownItsCallersDescriptorsAndSignalSettings) {
    for (const std::string look : {"ls /dev/fd/", "grep -E 'SigBlk|SigIgn' /proc/self/status"}) {
        const std::string caller = "trap '' HUP; exec 7</dev/null; ";
        EXPECT_EQ(shell(caller + "caslock run a -- " + look).out, shell(caller + look).out);
    }
}

TEST_P(Wrapping, ForwardsSignalsToTheWholeGroup) {
    Process wrapper = start({"run", "a", "-c", "trap : HUP INT QUIT TERM USR1 USR2; cli_probe; :"});
    ASSERT_TRUE(wrapper.prints("started"));
    const pid_t probe = probe_of(wrapper);
    EXPECT_NE(getpgid(probe), probe) << "it is a grandchild";
    EXPECT_NE(getpgid(probe), getpgid(wrapper.pid()));
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
        wrapper.signal(signal);
        EXPECT_TRUE(wrapper.prints(heard(signal))) << signal;
        EXPECT_TRUE(is_held("a")) << "the command ends first, then the release";
    }
    wrapper.close_input();
    EXPECT_TRUE(exits(wrapper, 0));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Wrapping, ReleasesWhenASignalEndsTheCommand) {
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
        const Process wrapper = start({"run", "a", "-c", "ulimit -c 0; exec cat"});
        wrapper.write("started\n");
        ASSERT_TRUE(wrapper.prints("started"));
        wrapper.signal(signal);
        EXPECT_TRUE(exits(wrapper, 128 + signal));
        EXPECT_FALSE(is_held("a"));
    }
}

TEST_P(Wrapping, HoldsTheLockUntilTheGroupIsEmpty) {
    Process wrapper =
        start({"run", "a", "-c", "exec 3<&0; echo leader $$; cli_probe <&3 & exit 5"});
    ASSERT_TRUE(wrapper.prints("started"));
    ASSERT_TRUE(dies(static_cast<pid_t>(number_after(wrapper.out(), "leader "))));
    EXPECT_TRUE(exits(caslock({"run", "-w", "0.3", "a", "true"}), 1));
    wrapper.signal(SIGUSR1);
    EXPECT_TRUE(wrapper.prints(heard(SIGUSR1)));
    wrapper.close_input();
    EXPECT_TRUE(exits(wrapper, 5));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Wrapping, AwaitsAndSignalsAGroupThatTheCommandMade) {
    for (const char* script :
         {"timeout 60 cli_probe; :", "env -i timeout 60 \"$(command -v cli_probe)\"; :"}) {
        Process wrapper = start({"run", "a", "-c", script});
        ASSERT_TRUE(wrapper.prints("started"));
        wrapper.signal(SIGTERM);
        EXPECT_TRUE(wrapper.prints(heard(SIGTERM)));
        EXPECT_TRUE(exits(caslock({"run", "-w", "0.3", "a", "true"}), 1));
        wrapper.close_input();
        EXPECT_TRUE(exits(wrapper, 128 + SIGTERM));
        EXPECT_FALSE(is_held("a"));
    }
}

TEST_P(Wrapping, DoesNotAwaitItsCallersChildren) {
    EXPECT_TRUE(exits(shell("exec caslock run a true > >(cat)"), 0));
    EXPECT_TRUE(exits(shell("exec caslock run a true > >(exec timeout 600 cat)"), 0));
}

TEST_P(Wrapping, DoesNotAwaitAnOrphanInTheGroupOfItsCallersChild) {
    write_file(dir() / "helper", "exec 3<&0; : <started; (cat <&3 &); : >orphaned; cat");
    EXPECT_TRUE(exits(shell("mkfifo grouped started orphaned; "
                            "exec 4> >(exec timeout 600 sh -c ': >grouped; . ./helper'); "
                            ": <grouped; exec caslock run a -c ': >started; : <orphaned'"),
                      0));
}

TEST_P(Wrapping, DoesNotAwaitAZombie) {
    // The daemon never collects the child that it left in the group.
    const Process wrapper =
        start({"run", "a", "-c", "exec 3<&0; (sleep 0.3 & exec setsid cli_probe <&3) &"});
    EXPECT_TRUE(exits(wrapper, 0));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Wrapping, HidesTheUrlFromPs) {
    const Process holder = hold({"--db", url(), "--db=" + url(), "a"});
    const std::string pid = std::to_string(holder.pid());
    const std::string shown = run({"ps", "-ww", "-o", "args=", "-p", pid, "--ppid", pid}).out;
    EXPECT_GE(lines_of(shown).size(), 2U) << "run and the guard";
    EXPECT_TRUE(contains(shown, "--db=xxx"));
    EXPECT_TRUE(lacks(shown, url()));
    EXPECT_TRUE(is_held("a"));
}

TEST_P(Wrapping, NeitherAwaitsNorKillsADaemon) {
    const Process wrapper = start({"run", "a", "-c", "exec 3<&0; setsid cli_probe <&3 &"});
    EXPECT_TRUE(exits(wrapper, 0));
    EXPECT_FALSE(is_held("a"));
    wrapper.write("alive\n");
    EXPECT_TRUE(eventually([&] { return contains(wrapper.out(), "alive"); }));
}

TEST_P(Wrapping, SparesNoDaemonWhenAShellTellsOfAChildThatWasKilled) {
    const Process wrapper = start(
        {"run", "a", "-c", "setsid -fw sh -c 'echo $PPID waits for $$; exec sleep 600' & wait $!"});
    ASSERT_TRUE(wrapper.prints("\n"));
    kill(std::stoi(wrapper.out()), SIGKILL);
    EXPECT_TRUE(exits(wrapper, 128 + SIGKILL));
    EXPECT_TRUE(dies(static_cast<pid_t>(number_after(wrapper.out(), "for "))));
}

TEST_P(Wrapping, SendsADaemonNoSignalOfTheUsersOwn) {
    Process wrapper = start({"run", "a", "-c", "trap : USR1 TERM; setsid -w cli_probe; :"});
    ASSERT_TRUE(wrapper.prints("started"));
    wrapper.signal(SIGUSR1);
    wrapper.signal(SIGTERM);
    EXPECT_TRUE(wrapper.prints(heard(SIGTERM)));
    EXPECT_TRUE(lacks(wrapper.out(), heard(SIGUSR1)));
}

TEST_P(Wrapping, GetsASignalThatTheCommandSendsToItsParent) {
    EXPECT_TRUE(exits(caslock({"run", "a", "-c", "kill $PPID; exec sleep 600"}), 128 + SIGTERM));
}

TEST_P(Wrapping, RunsNothingWhenKilledWhileWaiting) {
    Lock lock = client_.acquire("a");
    // The pipe ends when the last process that `run` made has gone.
    const Process pipeline{{"sh", "-c", "sh -c 'echo pid $$; exec caslock run a touch ran' | cat"},
                           environment()};
    ASSERT_TRUE(pipeline.prints("\n"));
    ASSERT_TRUE(eventually([&] { return !status("a").waiters.empty(); }));
    kill(static_cast<pid_t>(number_after(pipeline.out(), "pid ")), SIGKILL);
    lock.release();
    EXPECT_TRUE(exits(pipeline, 0));
    EXPECT_FALSE(std::filesystem::exists(dir() / "ran"));
}

}  // namespace caslock::test
