// Descendants of `run` and `hold`, of every shape, write to one log. So does the next holder, and
// no line may follow its own.
#include "support/backend_test.hpp"
#include "support/process.hpp"
#include "support/sanitizer.hpp"
#include "support/text.hpp"

#include <caslock/admin.hpp>

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <csignal>
#include <fstream>
#include <sstream>

namespace caslock::faults {
namespace {

using namespace std::chrono_literals;

/// How a worker is started. {} stands for the worker's command.
struct Shape {
    std::string name;
    std::string launcher;
    std::string manners{};
    bool needs_root{};
};

// One in the caller's session may take its time after a signal, so only the others are stubborn.
std::vector<Shape> shapes_of_descendants() {
    std::vector<Shape> all{
        {"child", "{}"},
        {"group", "timeout 600 {}"},
        {"no-environment", "env -i {}"},
        {"closed", "{}", "closed"},
        {"orphan", "sh -c 'env -i {} &'"},
        {"session", "setsid -w {}", "stubborn"},
        {"python",
         "/usr/bin/python3 -ISc 'import subprocess, sys; "
         "subprocess.run(sys.argv[1:], start_new_session=True, env=dict())' {}",
         "stubborn"},
        {"daemon", "setsid -f {}", "stubborn closed"},
        {"bare-daemon", "setsid -f env -i {}", "stubborn"},
        {"su", "su -s /bin/sh nobody -c '{}; :'", "stubborn", true},
        {"su-login", "su - -s /bin/sh nobody -c '{}; :'", "stubborn closed", true},
        {"runuser", "runuser -s /bin/sh nobody -c '{}; :'", "", true}};
    std::erase_if(all, [](const Shape& shape) { return shape.needs_root && geteuid() != 0; });
    return all;
}

/// Only an ancestor that adopts orphans can know this one.
Shape traceless_daemon() { return {"traceless", "setsid -f env -i {}", "stubborn closed"}; }

class Descendants : public test::BackendTest {
protected:
    Descendants() {
        std::filesystem::copy_file(test::source_path("tests/faults/descendant.bash"),
                                   folder_ / "work");
        mkfifo((folder_ / "idle").c_str(), 0);
        for (const char* file : {"log", "pids", "go"}) test::write_file(folder_ / file, "");
        for (const char* file : {".", "work", "idle", "log", "pids"}) {
            chmod((folder_ / file).c_str(), 0777);
        }
    }

    /// Runs `opening`, which must start the script "workers", and waits until each of them writes.
    void start(const std::string& opening, const std::vector<Shape>& shapes) {
        std::string script;
        for (const Shape& shape : shapes) {
            const auto work = fmt::format("/bin/bash {0}/work {0} {1} {2}", folder_.path().string(),
                                          shape.name, shape.manners);
            script += fmt::format(fmt::runtime(shape.launcher), work) + " &\n";
        }
        test::write_file(folder_ / "workers", script + "read -r line\n");
        shapes_ = shapes;
        holder_.emplace(test::Command{"bash", "-c", opening},
                        test::ProcessOptions{
                            .env = {{"CASLOCK_URL", url()},
                                    {"CASLOCK_TABLE", table()},
                                    {"CASLOCK_ANCESTORS", std::nullopt},
                                    {"PATH", test::built_path("bin") + ":/usr/sbin:/usr/bin:/bin"}},
                            .directory = folder_.path()});
        await_lines(1);
    }

    void start_run(const std::string& flags, const std::string& wrapper = "") {
        auto shapes = shapes_of_descendants();
        if (wrapper.empty()) shapes.push_back(traceless_daemon());
        start(fmt::format("exec {} \"$(command -v caslock)\" run --grace 0.5 {} job bash workers",
                          wrapper, flags),
              shapes);
    }

    void start_hold(const std::string& flags, const std::vector<Shape>& shapes) {
        start(". caslock-hold.bash; caslock_hold --grace 0.5 " + flags + " job && . ./workers",
              shapes);
    }

    /// Waits until each worker has written so many more lines.
    void await_lines(std::size_t count) {
        const auto from = count == 1 ? 0 : log().size();
        const auto has_written = [&](const Shape& shape) {
            std::istringstream lines{log().substr(from)};
            std::size_t found = 0;
            for (std::string line; std::getline(lines, line);) found += line == shape.name ? 1 : 0;
            return found >= count;
        };
        ASSERT_TRUE(test::eventually([&] { return std::ranges::all_of(shapes_, has_written); }))
            << holder_->err();
    }

    /// The longest that a guard may take to see a new process.
    void work_for_a_second() { await_lines(1s / 20ms + 2); }

    /// The process of `run` or `hold`.
    [[nodiscard]] pid_t keeper() {
        const std::string owner = admin_.status("job").holds.at(0).owner;
        return std::stoi(owner.substr(owner.rfind(':', owner.rfind(':') - 1) + 1));
    }

    static pid_t guard_of(pid_t keeper) {
        return std::stoi(
            test::run({"pgrep", "-P", std::to_string(keeper), "-x", "caslock-guard"}).out);
    }

    void kill_keeper_and_guard() {
        const pid_t pid = keeper();
        const pid_t guard = guard_of(pid);
        // So that neither can react to the other's end.
        for (const int signal : {SIGSTOP, SIGKILL}) {
            kill(pid, signal);
            kill(guard, signal);
        }
    }

    void end_the_work() const { std::filesystem::remove(folder_ / "go"); }

    /// Takes the lock as the next holder, and waits for the end of every worker.
    void expect_no_overlap(bool reclaim = false) {
        const auto next = client_.try_acquire("job", {.wait = test::patience, .reclaim = reclaim});
        ASSERT_TRUE(next) << holder_->err();
        std::ofstream{folder_ / "log", std::ios::app} << "next\n";
        std::istringstream pids{test::read_file(folder_ / "pids")};
        const auto after = [&] { return log().substr(log().rfind("next\n") + 5); };
        for (std::string pid; pids >> pid;) {
            EXPECT_TRUE(test::eventually([&] {
                const auto stat = test::read_file("/proc/" + pid + "/stat");
                return stat.empty() || test::contains(stat, ") Z ") || !after().empty();
            }));
        }
        EXPECT_EQ(after(), "") << holder_->err();
    }

    [[nodiscard]] bool stays_taken() { return !client_.try_acquire("job", {.wait = 300ms}); }
    [[nodiscard]] std::string log() const { return test::read_file(folder_ / "log"); }

    std::optional<test::Process> holder_;
    const test::TempDir folder_{"/tmp"};  // Another user must reach it. Its removal ends the work.
    std::vector<Shape> shapes_;
    Client client_{url(), {.table = table()}};
    Admin admin_{client_};
};

// A lease of an hour shows that the lock was released, and did not expire.
class DescendantsOfRun : public Descendants {};
CASLOCK_TEST_ON(DescendantsOfRun, test::backends({"sqlite"}));

TEST_P(DescendantsOfRun, EndBeforeARevokedLockPasses) {
    start_run("--lease 6");
    admin_.revoke("job");
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 75);
}

TEST_P(DescendantsOfRun, EndAtTheMaximumHold) {
    start_run("--lease 4 --max-hold 3");
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 75);
}

TEST_P(DescendantsOfRun, EndAfterASignalToIt) {
    start_run("--lease 1h");
    holder_->signal(SIGTERM);
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 128 + SIGTERM);
}

TEST_P(DescendantsOfRun, EndWhenASignalEndsTheCommand) {
    start("exec caslock run --lease 1h --grace 0.5 job bash -c 'echo $$; . ./workers'",
          {traceless_daemon(), {"session", "setsid {}", "stubborn"}});
    kill(std::stoi(holder_->out()), SIGKILL);
    expect_no_overlap();
}

TEST_P(DescendantsOfRun, EndAsLeftovers) {
    start_run("--lease 1h --stop-leftovers");
    holder_->write("\n");
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 0);
}

TEST_P(DescendantsOfRun, EndWhenItIsKilled) {
    start_run("--lease 1h --reclaim");
    holder_->signal_group(SIGKILL);
    expect_no_overlap(true);
}

TEST_P(DescendantsOfRun, EndWhenItIsPaused) {
    start_run("--lease 4");
    holder_->pause();
    expect_no_overlap();
}

TEST_P(DescendantsOfRun, EndWhenItsGuardIsKilled) {
    start_run("--lease 1h");
    kill(guard_of(holder_->pid()), SIGKILL);
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 75);
}

TEST_P(DescendantsOfRun, EndWhenItIsKilledWithItsGuard) {
    start_run("--lease 4");
    work_for_a_second();
    kill_keeper_and_guard();
    expect_no_overlap();
}

TEST_P(DescendantsOfRun, EndWhenAnOuterRunIsKilled) {
    auto shapes = shapes_of_descendants();
    shapes.push_back(traceless_daemon());
    start(
        "exec caslock run --lease 1h --grace 0.5 job setsid -w env -u CASLOCK_ANCESTORS "
        "caslock run --on-loss continue inner bash workers",
        shapes);
    holder_->signal(SIGKILL);
    expect_no_overlap();
}

TEST_P(DescendantsOfRun, KeepTheLockOfAKilledRunThatLetsThemContinue) {
    start_run("--lease 1h --on-loss continue");
    holder_->signal(SIGKILL);
    await_lines(15);
    EXPECT_TRUE(stays_taken());
    end_the_work();
    holder_->close_input();
    expect_no_overlap();
}

// Root without that capability stands for a user whose command runs under sudo.
class DescendantsBeyondReach : public Descendants {
protected:
    void start_as_lesser_user(const std::string& lease) {
        start(
            "exec setpriv --bounding-set -kill --inh-caps -kill caslock run --grace 0.2 --lease " +
                lease + " job bash workers",
            {{"foreign", "setsid -f setpriv --reuid nobody env -i {}", "closed"}});
    }
    void SetUp() override {
        if (geteuid() != 0) GTEST_SKIP() << "only root can start a process of another user";
    }
};
CASLOCK_TEST_ON(DescendantsBeyondReach, test::backends({"sqlite"}));

TEST_P(DescendantsBeyondReach, KeepTheLockAfterASignalOrAKill) {
    start_as_lesser_user("1h");
    for (const int signal : {SIGTERM, SIGKILL}) {
        holder_->signal(signal);
        await_lines(25);
        EXPECT_TRUE(stays_taken()) << signal;
    }
    end_the_work();
    expect_no_overlap();
}

TEST_P(DescendantsBeyondReach, KeepARevokedLockToTheEndOfItsLease) {
    start_as_lesser_user("4");
    admin_.revoke("job");
    const Time end = admin_.status("job").holds.at(0).expires_at;
    const Lock next = client_.acquire("job");
    EXPECT_GE(admin_.status("job").holds.at(0).acquired_at, end);
    EXPECT_EQ(holder_->wait(), 75);
    EXPECT_TRUE(test::contains(holder_->err(), "may still be at work"));
}

// QEMU's user mode lets no process adopt orphans, before its release 9.
class DescendantsUnderQemu : public Descendants {
protected:
    void start_emulated(const std::string& flags) {
        utsname host{};
        uname(&host);
        start_run(flags, fmt::format("qemu-{}", +host.machine));
    }
    void SetUp() override {
        if (test::sanitized) GTEST_SKIP() << "QEMU cannot map a sanitizer's memory";
    }
};
CASLOCK_TEST_ON(DescendantsUnderQemu, test::backends({"sqlite"}));

TEST_P(DescendantsUnderQemu, AreAwaitedAtANormalEnd) {
    start_emulated("--lease 1h");
    holder_->write("\n");
    EXPECT_TRUE(stays_taken());
    end_the_work();
    EXPECT_EQ(holder_->wait(), 0);
    EXPECT_FALSE(stays_taken());
}

TEST_P(DescendantsUnderQemu, EndAfterASignal) {
    start_emulated("--lease 1h");
    holder_->signal(SIGTERM);
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 128 + SIGTERM);
}

TEST_P(DescendantsUnderQemu, EndWhenRunIsKilled) {
    start_emulated("--lease 12");  // The emulated guard is slow.
    holder_->signal(SIGKILL);
    expect_no_overlap();
}

class DescendantsOfHold : public Descendants {};
CASLOCK_TEST_ON(DescendantsOfHold, test::backends({"sqlite"}));

TEST_P(DescendantsOfHold, EndBeforeARevokedLockPasses) {
    start_hold("--lease 4", shapes_of_descendants());
    admin_.revoke("job");
    expect_no_overlap();
    EXPECT_EQ(holder_->wait(), 128 + SIGTERM);
}

TEST_P(DescendantsOfHold, EndWhenTheScriptsGroupIsKilled) {
    start_hold("--lease 4", shapes_of_descendants());
    work_for_a_second();
    holder_->signal_group(SIGKILL);
    expect_no_overlap();
}

TEST_P(DescendantsOfHold, EndWhenItIsPaused) {
    start_hold("--lease 4", shapes_of_descendants());
    const pid_t hold = keeper();
    kill(hold, SIGSTOP);
    expect_no_overlap();
    kill(hold, SIGCONT);
}

TEST_P(DescendantsOfHold, EndWhenItsGuardIsKilled) {
    start_hold("--lease 4", shapes_of_descendants());
    work_for_a_second();
    kill(guard_of(keeper()), SIGKILL);
    expect_no_overlap();
}

TEST_P(DescendantsOfHold, EndWhenItIsKilledWithItsGuard) {
    start_hold("--lease 4", shapes_of_descendants());
    work_for_a_second();
    kill_keeper_and_guard();
    expect_no_overlap();
}

TEST_P(DescendantsOfHold, IncludeADaemonAfterASignalToTheScriptsGroup) {
    start_hold("--lease 1h", {{"daemon", "setsid -f {}", "stubborn closed"}});
    holder_->signal_group(SIGTERM);
    expect_no_overlap();
}

// One at a time, or the others would keep the lock for it.
TEST_P(DescendantsOfHold, KeepTheLockWhenTheScriptIsKilled) {
    for (const Shape& shape : shapes_of_descendants()) {
        if (shape.name == "daemon") continue;  // As with flock(1), that one has let go.
        SCOPED_TRACE(shape.name);
        for (const char* file : {"log", "pids", "go"}) test::write_file(folder_ / file, "");
        start_hold("--lease 1h", {shape});
        holder_->signal(SIGKILL);
        EXPECT_TRUE(stays_taken());
        end_the_work();
        expect_no_overlap();
    }
}

}  // namespace
}  // namespace caslock::faults
