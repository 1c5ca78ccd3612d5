#include "supervisor/job.hpp"

#include "output/console.hpp"
#include "output/errors.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

namespace caslock::cli {
namespace {

/// The pipe carries NUL-terminated variables and then one more NUL. Without that, `run` has died.
std::optional<std::string> read_variables(int start_pipe) {
    std::string text;
    std::array<char, 4096> buffer{};
    while (!text.ends_with(std::string_view{"\0\0", 2})) {
        const ssize_t size = read(start_pipe, buffer.data(), buffer.size());
        if (size <= 0) return std::nullopt;
        text.append(buffer.data(), static_cast<std::size_t>(size));
    }
    return text;
}

[[noreturn]] void exec_command(int start_pipe, std::vector<std::string> command,
                               sigset_t signal_mask) {
    setpgid(0, 0);
    auto variables = read_variables(start_pipe);
    if (!variables) _exit(exit_code::system);
    for (char* next = variables->data(); *next != '\0'; next += std::string_view{next}.size() + 1) {
        putenv(next);  // NOLINT(concurrency-mt-unsafe): a forked child has one thread
    }
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);

    // The command gets the caller's signal settings, but it must be able to receive the guard's
    // TERM.
    static_cast<void>(std::signal(SIGTERM, SIG_DFL));
    sigdelset(&signal_mask, SIGTERM);
    pthread_sigmask(SIG_SETMASK, &signal_mask, nullptr);
    execvp(words.front(), words.data());

    const int cause = errno;
    const bool is_shell_line = cause == ENOENT && command.front().find(' ') != std::string::npos;
    print_error("cannot run " + argument_in_quotes(command.front()) + ": " +
                std::generic_category().message(cause) +
                (is_shell_line ? ". For a line of shell, put -c in place of --" : ""));
    _exit(cause == ENOENT ? exit_code::not_found : exit_code::cannot_run);
}

/// Stops `target`, which includes this process, and returns once it is continued. Returns false if
/// the kernel discarded the signal, as it does when no shell is there to continue the job.
bool suspend(pid_t target, int signal) {
    kill(target, signal);
    deliver_pending(signal);
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGCONT) == 1;
}

}  // namespace

Job::Job(const std::vector<std::string>& command, const sigset_t& signal_mask, SignalTarget target)
    : target_{target} {
    // Orphans of the command become our children: we are notified of their end, and no zombie of
    // theirs keeps the group alive in a container that has no init.
    checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the command's orphans");
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    const Descriptor child_end{ends[0]};
    start_pipe_ = Descriptor{ends[1]};
    group_ = checked(fork(), "start the command");
    if (group_ == 0) {
        start_pipe_.close();
        exec_command(child_end.get(), command, signal_mask);
    }
    setpgid(group_, group_);  // Whichever of the two comes first.
    tree_.set_group(group_);
}

void Job::start(const std::vector<std::string>& variables) {
    // In a pipeline a pager may need the terminal, so the command gets it only when it asks.
    wants_terminal_ = terminal_.is_for_command_alone();
    resume();
    std::string text;
    for (const std::string& variable : variables) text += variable + '\0';
    text += '\0';
    for (std::string_view rest = text; !rest.empty();) {
        const ssize_t size = write(start_pipe_.get(), rest.data(), rest.size());
        if (size < 0) break;  // The child was killed, which reap() reports.
        rest.remove_prefix(static_cast<std::size_t>(size));
    }
    start_pipe_.close();
}

void Job::send(int signal) { tree_.send_to_group(signal); }

// The terminal's signals are for the whole job, as without caslock. And once the command has ended,
// nobody else would tell what it has left.
void Job::pass_on(const signalfd_siginfo& signal, std::initializer_list<int> numbers) {
    if (target_ == SignalTarget::command && signal.ssi_code != SI_KERNEL && !status_) {
        for (const int number : numbers) kill(group_, number);
    } else if (signal.ssi_signo == SIGWINCH) {
        send(SIGWINCH);
    } else {
        tree_.send(numbers);
    }
}

void Job::resume() {
    asked_to_stop_ = false;
    if (wants_terminal_ && tree_.group_exists()) terminal_.hand_to(group_);
    send(SIGCONT);
}

void Job::forward(const signalfd_siginfo& signal) {
    const int number = static_cast<int>(signal.ssi_signo);
    switch (number) {
        case SIGCHLD:
            return;
        case SIGCONT:
            resume();
            return;
        case SIGTTIN:
        case SIGTTOU:
            // Another process in our pipeline wants the terminal, and has been stopped for it.
            if (terminal_.take_back(group_) || terminal_.belongs_to(getpgrp())) {
                wants_terminal_ = false;
                kill(0, SIGCONT);
                return;
            }
            [[fallthrough]];
        case SIGTSTP:
            asked_to_stop_ = true;
            send(SIGTSTP);
            return;
        case SIGINT:
            interrupt_ = signal.ssi_code == SI_KERNEL ? Interrupt::keyboard : Interrupt::process;
            [[fallthrough]];
        case SIGHUP:
        case SIGQUIT:
        case SIGTERM:
            pass_on(signal, {number, SIGCONT});  // A stopped command could not act on it.
            return;
        default:
            pass_on(signal, {number});
    }
}

void Job::reap() {
    int stop_signal = 0;
    int status = 0;
    for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (child == group_ && !status_) status_ = status;
        } else if (status_ ? getpgid(child) == group_ : child == group_) {
            stop_signal = WSTOPSIG(status);
        }
    }
    ended_ = status_ && all_gone();
    // With the first group gone, Ctrl-C can reach the others only through this process.
    if (ended_ || (status_ && !tree_.group_exists())) {
        take_terminal_back();
    } else if (stop_signal != 0) {
        on_stop(stop_signal);
    }
}

bool Job::all_gone() {
    // Every descendant is below a child of ours, so the usual end needs no look at /proc.
    if (!has_children() && !tree_.group_exists()) return true;
    if (tree_.alive()) return false;
    // A child that ended during the scan may have left one that the scan missed.
    siginfo_t child{};
    waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
    return child.si_pid == 0;
}

void Job::on_stop(int signal) {
    if (signal == SIGTTIN || signal == SIGTTOU) {
        wants_terminal_ = true;
        if (terminal_.belongs_to(group_) || terminal_.hand_to(group_)) {
            resume();
        } else if (!suspend(0, signal)) {
            // Nobody can bring it to the foreground, and it would hold the lock for ever.
            send(std::exchange(hung_up_, true) ? SIGKILL : SIGHUP);
            send(SIGCONT);
        }
        return;
    }
    // Ctrl-Z went to the command alone if it had the terminal, so the rest of our job needs it too.
    // A stop from elsewhere, such as a debugger's, is not ours: the lock is kept meanwhile.
    const bool had_terminal = terminal_.take_back(group_);
    if ((had_terminal || asked_to_stop_) && !suspend(had_terminal ? 0 : getpid(), SIGTSTP)) {
        resume();
    }
}

void Job::take_terminal_back() {
    if (!terminal_.take_back(group_)) return;
    ended_with_terminal_ = true;
    if (status_ && WIFSIGNALED(*status_)) terminal_.restore_modes();
}

void Job::abort() {
    if (ended_) return;
    if (const bool started = start_pipe_.get() < 0; started) {
        tree_.kill_all();
    } else {
        send(SIGKILL);
    }
    if (int status = 0; !status_ && waitpid(group_, &status, 0) > 0) status_ = status;
    ended_ = true;
    take_terminal_back();
}

int Job::exit_code() const {
    const int status = status_.value_or(0);
    return WIFSIGNALED(status) ? exit_code::signal_base + WTERMSIG(status) : WEXITSTATUS(status);
}

void Job::repeat_keyboard_interrupt() const {
    if (!status_ || !WIFSIGNALED(*status_) || WTERMSIG(*status_) != SIGINT) return;
    const bool only_command_got_it = interrupt_ == Interrupt::none && ended_with_terminal_;
    if (only_command_got_it) kill(0, SIGINT);
    if (only_command_got_it || interrupt_ == Interrupt::keyboard) end_by(SIGINT);
}

}  // namespace caslock::cli
