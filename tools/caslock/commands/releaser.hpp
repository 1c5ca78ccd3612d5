// The writes of `run` after its command has ended: --hold-on-success, --once-per, and the release.
#pragma once

#include "supervisor/signals.hpp"

#include <caslock/once.hpp>

#include <condition_variable>
#include <mutex>
#include <set>

namespace caslock::cli {

/// All steps are retried during an outage until the lease ends, or a signal asks to end. They
/// report on standard error what went wrong.
class Releaser {
public:
    explicit Releaser(const Signals& signals) : signals_{signals} {}

    /// Takes the Client's events, on any thread.
    void on_event(const Event& event);

    /// Returns whether every lock is kept for `duration`.
    bool keep(const std::vector<Lock>& locks, Duration duration);
    /// Returns whether the period of the job that holds `lock` is marked as done.
    bool mark_done(Once& once, const Lock& lock);
    /// Returns false if a lock turns out to have been lost. That is not reported if
    /// `loss_reported`.
    bool release(std::vector<Lock>& locks, bool loss_reported);

private:
    /// Reports the outage, once. The token is stopped by a signal.
    std::stop_token begin_waiting(const Error& cause);
    void retry_during_outage(const Lock& lock, const std::function<void()>& write);
    /// Returns whether the Client's own retries have released it by `deadline`, or found it lost.
    bool await_release(const Lock& lock, LeaseClock::time_point deadline,
                       const std::stop_token& cancel);

    const Signals& signals_;
    std::optional<Interruption> interruption_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::set<std::pair<std::string, Token>> ended_;  // A name may have been taken more than once.
};

}  // namespace caslock::cli
