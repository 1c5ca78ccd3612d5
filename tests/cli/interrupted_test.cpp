// A command that exits with 0 has not succeeded if it was cut short.
#include "fixture.hpp"

#include <caslock/runs.hpp>
#include <caslock/text.hpp>

#include <csignal>

namespace caslock::test {

class Interrupted : public CliTest {
protected:
    /// With a daily period whose start is half a day away, so that no test crosses it.
    [[nodiscard]] Command daily(Command rest) const {
        rest.insert(rest.begin(), {"--record", "--once-per", "1d", "--period-start", far_});
        return rest;
    }

    [[nodiscard]] bool is_due(const std::string& name) const {
        Command words = daily({name, "echo", "ran"});
        words.insert(words.begin(), "run");
        return caslock(words).out == "ran\n";
    }

    [[nodiscard]] RunInfo last_run(const std::string& name) {
        return admin_.history(name).runs.at(0);
    }

    /// The probe outlives the signal, and then exits with 0.
    static void signal_and_finish(Process& job, int signal) {
        job.signal(signal);
        EXPECT_TRUE(job.prints(heard(signal)));
        job.close_input();
    }

    const std::string far_ = format_time(status("a").now + 12h).substr(11, 5);
};
CASLOCK_TEST_ON(Interrupted, backends({"sqlite"}));

TEST_P(Interrupted, ByASignalLeavesNoMarkAndNoSuccess) {
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
        const std::string name = std::to_string(signal);
        Process job = hold(daily({name}));
        signal_and_finish(job, signal);
        EXPECT_TRUE(exits(job, 75, "does not count as done"));
        EXPECT_EQ(last_run(name).outcome, RunOutcome::failed);
        EXPECT_EQ(last_run(name).exit_code, 128 + signal);
        EXPECT_TRUE(is_due(name)) << signal;
    }
}

TEST_P(Interrupted, ByASignalIsNotHeldOn) {
    Process job = hold({"--hold-on-success", "1h", "--signal-command-only", "a"});
    signal_and_finish(job, SIGTERM);
    EXPECT_TRUE(exits(job, 75, "may run again"));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Interrupted, IsNotAReloadOrASignalOfTheUsersOwn) {
    for (const int signal : {SIGHUP, SIGUSR1, SIGWINCH}) {
        const std::string name = std::to_string(signal);
        Process job = hold(daily({"--signal-command-only", name}));
        signal_and_finish(job, signal);
        EXPECT_TRUE(exits(job, 0));
        EXPECT_EQ(last_run(name).outcome, RunOutcome::succeeded);
        EXPECT_FALSE(is_due(name)) << signal;
    }
}

TEST_P(Interrupted, IsNotAJobThatIsToldToOutliveItsLoss) {
    Process job = hold(daily({"--on-loss=continue", "--lease", "4", "a"}));
    admin_.revoke("a");
    ASSERT_TRUE(job.prints("the command goes on"));
    job.close_input();
    EXPECT_TRUE(exits(job, 0));
    EXPECT_EQ(last_run("a").outcome, RunOutcome::lost);
    EXPECT_FALSE(is_due("a"));
}

TEST_P(Interrupted, IsNotAJobWhoseLeftoversAreToBeStopped) {
    Command words = daily({"--stop-leftovers", "a", "-c", "sleep 600 &"});
    words.insert(words.begin(), "run");
    EXPECT_TRUE(exits(caslock(words), 0));
    EXPECT_EQ(last_run("a").outcome, RunOutcome::succeeded);
    EXPECT_FALSE(is_due("a"));
}

}  // namespace caslock::test
