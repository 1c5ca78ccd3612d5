// `run` under an interactive shell, on a real terminal.
#include "fixture.hpp"

#include <fcntl.h>

#include <array>
#include <csignal>
#include <cstdlib>

namespace caslock::test {

class Terminal : public CliTest {
protected:
    static constexpr const char* ctrl_c = "\x03";
    static constexpr const char* ctrl_z = "\x1a";

    Terminal() {
        checked(unlockpt(keyboard_.get()), "unlockpt");
        ProcessOptions options = environment();
        options.terminal = ptsname(keyboard_.get());
        options.env["PS1"] = "[$?]> ";
        options.env["TERM"] = "dumb";
        write_file(dir() / "ask", "echo asking $$; while read -r x; do echo \"<$x>\"; done");
        shell_.emplace(Command{"bash", "--norc", "--noediting", "+o", "history", "-i"}, options);
    }
    void SetUp() override { ASSERT_TRUE(shows("[0]> ")); }

    void type(const std::string& keys) const {
        checked(write(keyboard_.get(), keys.data(), keys.size()), "write");
    }

    /// Waits for `text`, further down the screen than the last one.
    testing::AssertionResult shows(const std::string& text) {
        const bool found = eventually([&] {
            std::array<char, 4096> buffer{};
            const ssize_t size = read(keyboard_.get(), buffer.data(), buffer.size());
            if (size > 0) screen_.append(buffer.data(), static_cast<std::size_t>(size));
            return screen_.find(text, seen_) != std::string::npos;
        });
        if (!found) return testing::AssertionFailure() << "no '" << text << "' after:\n" << screen_;
        seen_ = screen_.find(text, seen_) + text.size();
        return testing::AssertionSuccess();
    }

    /// Whether the script "ask" runs and can read the terminal.
    testing::AssertionResult answers() {
        type("hello\n");
        return shows("<hello>");
    }

    [[nodiscard]] pid_t asker() const {
        return static_cast<pid_t>(number_after(screen_, "asking "));
    }
    [[nodiscard]] bool job_has_the_terminal() const {
        const pid_t group = tcgetpgrp(keyboard_.get());
        return shell_ && group != shell_->pid() && state_of(group) != 'T';
    }
    void hang_up() { keyboard_ = {}; }

private:
    Descriptor keyboard_{posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)};
    std::optional<Process> shell_;
    std::string screen_;
    std::size_t seen_{};
};
CASLOCK_TEST_ON(Terminal, backends({"sqlite"}));

TEST_P(Terminal, IsLentToTheCommandAndComesBackToAScript) {
    type("sh -c 'caslock run a sh ask; echo next $?; sh ask'\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type("\x04");
    ASSERT_TRUE(shows("next 0"));
    EXPECT_TRUE(answers());
}

TEST_P(Terminal, CtrlCEndsTheCommandAndTheScriptAroundIt) {
    type("bash -c 'caslock run a sh ask; touch went-on'\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type(ctrl_c);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_FALSE(is_held("a"));
    EXPECT_FALSE(std::filesystem::exists(dir() / "went-on"));
}

TEST_P(Terminal, AnInterruptSentToTheCommandCountsAsCtrlC) {
    type("bash -c 'caslock run a sh ask; touch went-on'\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    kill(asker(), SIGINT);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_FALSE(std::filesystem::exists(dir() / "went-on"));
}

TEST_P(Terminal, CtrlCReachesAGroupThatOutlivesTheCommand) {
    type("caslock run a -c \"timeout 600 sh -c 'echo a''sleep; exec sleep 600' &\"\n");
    ASSERT_TRUE(shows("asleep"));
    ASSERT_TRUE(eventually([&] {
        type(ctrl_c);
        return !is_held("a");
    }));
}

TEST_P(Terminal, CtrlCReachesACommandThatCatchesIt) {
    type("caslock run a cli_probe\n");
    ASSERT_TRUE(shows("started"));
    type(ctrl_c);
    ASSERT_TRUE(shows(heard(SIGINT)));
    EXPECT_TRUE(is_held("a"));
    type("\x04");
    EXPECT_TRUE(shows("[0]> "));
}

TEST_P(Terminal, CtrlCThatTheCommandCatchesIsNoSuccess) {
    for (const std::string key : {ctrl_c, "\x1c", ""}) {
        type("caslock run --hold-on-success 1h a cli_probe\n");
        ASSERT_TRUE(shows("started"));
        type(key);
        ASSERT_TRUE(shows(key.empty() ? "\n" : "signal "));
        type("\x04");
        EXPECT_TRUE(shows(key.empty() ? "[0]> " : "[75]> "));
        EXPECT_EQ(is_held("a"), key.empty());
    }
}

TEST_P(Terminal, CtrlCThatANestedCommandCatchesIsNoSuccess) {
    type("caslock run --hold-on-success 1h a caslock run b cli_probe\n");
    ASSERT_TRUE(shows("started"));
    type(ctrl_c);
    ASSERT_TRUE(shows(heard(SIGINT)));
    type("\x04");
    EXPECT_TRUE(shows("[75]> "));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Terminal, CtrlCEndsWhatTheCommandHasInAnotherSession) {
    write_file(dir() / "sleeper", "echo asking $$ nothing; exec sleep 600");
    type("caslock run a -c 'setsid sh sleeper & cat'\n");
    ASSERT_TRUE(shows("nothing"));
    type("hello\n");
    ASSERT_TRUE(shows("hello") && shows("hello")) << "from the terminal, and from cat";
    type(ctrl_c);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_EQ(state_of(asker()), 'Z');
}

TEST_P(Terminal, CtrlZAndFgSuspendAndResumeTheCommand) {
    type("caslock run a sh ask\n");
    ASSERT_TRUE(shows("asking"));
    for (int round = 0; round < 2; ++round) {
        ASSERT_TRUE(answers());
        type(ctrl_z);
        ASSERT_TRUE(shows("[148]> "));
        EXPECT_EQ(state_of(asker()), 'T');
        EXPECT_TRUE(is_held("a"));
        type("fg\n");
    }
    ASSERT_TRUE(answers());
    type("\x04");
    EXPECT_TRUE(shows("[0]> "));
    EXPECT_FALSE(is_held("a"));
}

TEST_P(Terminal, AJobSuspendedPastItsLeaseDoesNotResume) {
    type("caslock run --lease 3 a sh ask\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type(ctrl_z);
    ASSERT_TRUE(shows("[148]> "));
    EXPECT_TRUE(dies(asker()));
    type("fg\n");
    EXPECT_TRUE(shows("[75]> "));
}

TEST_P(Terminal, ABackgroundJobStopsForInputUntilFg) {
    type("set -b; caslock run a sh ask &\n");
    ASSERT_TRUE(shows("Stopped"));
    type("fg\n");
    EXPECT_TRUE(answers());
}

TEST_P(Terminal, StaysWithAPagerInThePipeline) {
    type("caslock run a -c 'echo; exec sleep 100' | { read -r; sh ask </dev/tty; }\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type(ctrl_c);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_TRUE(eventually([&] { return !is_held("a"); }));
}

TEST_P(Terminal, GoesToAPipedCommandThatAsksForIt) {
    type("caslock run a sh ask | cat\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type(ctrl_z);
    ASSERT_TRUE(shows("[148]> "));
    type("fg\n");
    EXPECT_TRUE(answers());
}

TEST_P(Terminal, PassesThroughANestedRun) {
    type("caslock run a caslock run b sh ask\n");
    ASSERT_TRUE(shows("asking"));
    ASSERT_TRUE(answers());
    type(ctrl_z);
    ASSERT_TRUE(shows("[148]> "));
    type("fg\n");
    ASSERT_TRUE(answers());
    type(ctrl_c);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_FALSE(is_held("a") || is_held("b"));
}

TEST_P(Terminal, AHangUpEndsTheCommandAndFreesTheLock) {
    type("caslock run --lease 1h a -c 'echo $((6 * 7)); exec sleep 100'\n");
    ASSERT_TRUE(shows("42"));
    hang_up();
    EXPECT_TRUE(eventually([&] { return !is_held("a"); }));
}

TEST_P(Terminal, ALongWaitShowsTheHolderAndYieldsToTheKeyboard) {
    const Lock lock = client_.acquire("a");
    type("caslock run a touch ran\n");
    ASSERT_TRUE(shows("waiting for \"a\", held by " + lock.owner() + " for "));
    type(ctrl_z);
    ASSERT_TRUE(shows("[148]> "));
    type("fg\n");
    ASSERT_TRUE(eventually([&] { return job_has_the_terminal(); }));
    type(ctrl_c);
    ASSERT_TRUE(shows("[130]> "));
    EXPECT_TRUE(status("a").waiters.empty());
    EXPECT_FALSE(std::filesystem::exists(dir() / "ran"));
}

}  // namespace caslock::test
