// Signals as events to read, never as handlers.
#pragma once

#include "supervisor/polling.hpp"

#include <sys/signalfd.h>

#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>
#include <stop_token>
#include <thread>

namespace caslock::cli {

sigset_t signal_set(std::initializer_list<int> signals);
/// The signals that ask a program to end, but for those that the caller ignores.
sigset_t ending_signals();
/// A signalfd that never blocks.
Descriptor open_signal_queue(const sigset_t& set);

/// Blocks signals for the rest of the process, and returns them from next(). It must be made before
/// any thread. A signal that the caller ignores, as nohup does HUP, stays ignored.
class Signals {
public:
    /// Takes the signals that ask a program to end, and `more`. SIGPIPE becomes a failed write.
    explicit Signals(std::initializer_list<int> more = {});

    [[nodiscard]] const sigset_t& inherited_mask() const { return inherited_mask_; }
    [[nodiscard]] int descriptor() const { return queue_.get(); }
    [[nodiscard]] std::optional<signalfd_siginfo> next() const;

private:
    sigset_t inherited_mask_{};
    Descriptor queue_;
};

/// While it lives, a signal that asks to end stops token(), a second Ctrl-C ends the process, and
/// Ctrl-Z works as usual. `each_second` is called on its thread.
class Interruption {
public:
    explicit Interruption(const Signals& blocked, std::function<void()> each_second = {});
    Interruption(const Interruption&) = delete;
    Interruption& operator=(const Interruption&) = delete;
    ~Interruption() { finish(); }

    [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
    /// Stops watching. Returns the signal that came, or 0.
    int finish();

private:
    void watch(const std::function<void()>& each_second);

    Descriptor queue_;
    EventFd finished_;
    std::stop_source stop_;
    int signal_{};
    std::thread thread_;
};

/// Lets a pending `signal` take its default action, although it is blocked.
void deliver_pending(int signal);

/// The exit code for an end by `signal`. For SIGINT it dies of the signal instead, since only then
/// does a calling shell abort its script.
int end_by(int signal);

}  // namespace caslock::cli
