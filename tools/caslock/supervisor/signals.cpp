#include "supervisor/signals.hpp"

#include "output/errors.hpp"

#include <poll.h>

#include <array>

namespace caslock::cli {
namespace {

void add_unless_ignored(sigset_t& set, std::initializer_list<int> signals) {
    for (const int signal : signals) {
        struct sigaction action {};
        sigaction(signal, nullptr, &action);
        if (action.sa_handler != SIG_IGN) sigaddset(&set, signal);
    }
}

std::optional<signalfd_siginfo> read_signal(const Descriptor& queue) {
    signalfd_siginfo info{};
    if (read(queue.get(), &info, sizeof info) <= 0) return std::nullopt;
    return info;
}

}  // namespace

sigset_t signal_set(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals) sigaddset(&set, signal);
    return set;
}

sigset_t ending_signals() {
    sigset_t set = signal_set({});
    add_unless_ignored(set, {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM});
    return set;
}

Descriptor open_signal_queue(const sigset_t& set) {
    return Descriptor{checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch signals")};
}

Signals::Signals(std::initializer_list<int> more) {
    // With SIGCHLD ignored, the kernel would discard the exit status of every child.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    sigset_t set = ending_signals();
    add_unless_ignored(set, more);
    queue_ = open_signal_queue(set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, &inherited_mask_);
}

std::optional<signalfd_siginfo> Signals::next() const { return read_signal(queue_); }

Interruption::Interruption(const Signals& /*blocked*/, std::function<void()> each_second)
    : queue_{open_signal_queue(ending_signals())}, thread_{[this, tick = std::move(each_second)] {
          watch(tick);
      }} {}

void Interruption::watch(const std::function<void()>& each_second) {
    const sigset_t stopping = signal_set({SIGTSTP, SIGTTIN, SIGTTOU});
    pthread_sigmask(SIG_UNBLOCK, &stopping, nullptr);
    std::array<pollfd, 2> events{{{finished_.descriptor(), POLLIN, 0}, {queue_.get(), POLLIN, 0}}};
    while (events[0].revents == 0) {
        if (poll(events.data(), events.size(), each_second ? 1000 : -1) == 0) each_second();
        const auto info = read_signal(queue_);
        if (!info) continue;
        const int signal = static_cast<int>(info->ssi_signo);
        // timeout(1) sends one signal twice, so only a second one from the keyboard forces an exit.
        if (signal_ != 0 && info->ssi_code == SI_KERNEL) _exit(end_by(signal));
        if (signal_ == 0) signal_ = signal;
        stop_.request_stop();
    }
}

int Interruption::finish() {
    if (thread_.joinable()) {
        finished_.notify();
        thread_.join();
    }
    return signal_;
}

void deliver_pending(int signal) {
    const sigset_t set = signal_set({signal});
    sigset_t before;
    pthread_sigmask(SIG_UNBLOCK, &set, &before);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

int end_by(int signal) {
    if (signal == SIGINT) {
        kill(getpid(), signal);
        deliver_pending(signal);
    }
    return exit_code::signal_base + signal;
}

}  // namespace caslock::cli
