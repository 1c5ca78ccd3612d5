// Child processes that never outlive their test.
//
//     const auto [status, out, err] = run({built_path("bin/caslock"), "--version"});
//
//     Process holder{{built_path("bin/worker"), "hold"}, {.env = {{"CASLOCK_URL", url}}}};
//     ASSERT_TRUE(holder.prints("granted\n"));
//     holder.signal(SIGKILL);
//     EXPECT_EQ(holder.wait(), 128 + SIGKILL);
#pragma once

#include "support/descriptor.hpp"
#include "support/eventually.hpp"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace caslock::test {

/// A program, looked up in PATH, and its arguments.
using Command = std::vector<std::string>;

struct ProcessOptions {
    /// Changes to the environment. `std::nullopt` removes a variable.
    std::map<std::string, std::optional<std::string>> env{};
    std::string directory{};
    /// A terminal, such as ptsname() gives. It becomes the child's own, with all three streams.
    std::string terminal{};
};

/// A child in a process group of its own, with default signal handling. Its output is kept, however
/// long. The destructor kills the group and reaps the child.
class Process {
public:
    explicit Process(const Command& command, const ProcessOptions& options = {});
    /// Runs `body` in a fork, which exits with its result, or with 70 if it throws. Other threads'
    /// mutexes stay locked in a fork, so call this before the test starts any.
    [[nodiscard]] static Process fork(const std::function<int()>& body,
                                      const ProcessOptions& options = {});
    Process(Process&& other) noexcept;
    Process& operator=(Process&& other) noexcept;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;
    void signal_group(int number) const;
    /// Sends SIGSTOP, and waits until every thread has stopped.
    void pause() const;

    /// The exit code, or 128 + the signal; nothing while it runs.
    [[nodiscard]] std::optional<int> status() const;
    [[nodiscard]] bool running() const { return !status(); }
    /// Waits for status(). Throws, with the output so far, if that takes longer than `limit`.
    int wait(std::chrono::nanoseconds limit = patience) const;

    /// Standard output and standard error, so far.
    [[nodiscard]] std::string out() const;
    [[nodiscard]] std::string err() const;
    /// Waits until either of them holds `text`. False if the child ends without that.
    [[nodiscard]] bool prints(std::string_view text) const;

    /// Standard input is a pipe, open until close_input().
    void write(std::string_view text) const;
    void close_input() { input_ = {}; }

private:
    Process() = default;
    void start(const ProcessOptions& options, const std::function<int()>& body);

    pid_t pid_{};
    Descriptor input_, child_input_, out_, err_;
};

struct Outcome {
    int status{};
    std::string out;
    std::string err;
};

/// Runs a command to its end, with empty input.
Outcome run(const Command& command, const ProcessOptions& options = {},
            std::chrono::nanoseconds limit = patience);

}  // namespace caslock::test
