// The command and its process group: starting it, job control, and knowing when all of it is gone.
//
// To the caller's shell, `run` is the job. So it passes signals down to the command's group, and
// passes a stop of that group up by stopping itself.
#pragma once

#include "supervisor/process_tree.hpp"
#include "supervisor/signals.hpp"
#include "supervisor/terminal.hpp"

#include <string>
#include <vector>

namespace caslock::cli {

/// Who gets the signals that are sent to `run`.
enum class SignalTarget { all, command };

class Job {
public:
    /// Forks at once, so there must be no thread or connection yet, and the command inherits
    /// neither. The child makes its own group, and waits for start().
    Job(const std::vector<std::string>& command, const sigset_t& signal_mask, SignalTarget target);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job() { abort(); }

    [[nodiscard]] pid_t group() const { return group_; }
    [[nodiscard]] const ProcessTree& process_tree() const { return tree_; }

    /// Runs the command, with these NAME=value added to its environment.
    void start(const std::vector<std::string>& variables);
    /// Acts on a signal that `run` received.
    void forward(const signalfd_siginfo& signal);
    /// Collects the children that ended or stopped. May stop this process until `fg` or `bg`.
    void reap();
    void terminate_tree() { tree_.send({SIGTERM, SIGCONT}); }
    void kill_tree() { tree_.kill_all(); }
    /// Kills the process tree, unless it has ended, and waits for its leader.
    void abort();

    /// Other processes of the tree may end with no signal to us, so reap() must then be polled.
    [[nodiscard]] bool leader_ended() const { return status_.has_value(); }
    /// Whether the whole tree has ended.
    [[nodiscard]] bool ended() const { return ended_; }

    /// The command's, or 128 plus its signal.
    [[nodiscard]] int exit_code() const;
    /// If Ctrl-C ended the command, ends this process and its caller's script in the same way.
    void repeat_keyboard_interrupt() const;

private:
    void send(int signal);
    void pass_on(const signalfd_siginfo& signal, std::initializer_list<int> numbers);
    void resume();
    void on_stop(int signal);
    [[nodiscard]] bool all_gone();
    void take_terminal_back();

    SignalTarget target_;
    Terminal terminal_;
    ProcessTree tree_;
    Descriptor start_pipe_;
    pid_t group_{};
    std::optional<int> status_;
    bool ended_{};
    bool wants_terminal_{};
    bool ended_with_terminal_{};
    bool asked_to_stop_{};
    bool hung_up_{};
    /// The last SIGINT that came to `run` itself.
    enum class Interrupt { none, keyboard, process } interrupt_{};
};

}  // namespace caslock::cli
