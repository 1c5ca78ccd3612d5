// What goes with Client::lead().
//
//     caslock::StopSource stop;
//     std::signal(SIGTERM, [](int) { stop.request_stop(); });
//     client.lead("scheduler", schedule, {.cancel = stop.get_token(), .grace = 2s});
#pragma once

#include <caslock/caslock.hpp>

namespace caslock {

/// A std::stop_source that a signal handler may use. It has a thread, which stops the token a
/// moment after the request, and so runs its callbacks. In the child of a fork, make a new one.
class CASLOCK_API StopSource {
public:
    /// Throws `unavailable` if it cannot start the thread.
    StopSource();
    StopSource(const StopSource&) = delete;
    ~StopSource();

    /// Async-signal-safe.
    void request_stop() const noexcept;
    [[nodiscard]] std::stop_token get_token() const noexcept;

private:
    struct State;
    std::unique_ptr<State> state_;
};

/// The options with which Client::lead() asks for its lock, for a leader on an event loop. Unless
/// they are given, `grace` is a quarter of the lease and `outage_limit` is `forever`. Throws
/// `invalid` if an option is, or if there is a limited `wait`.
[[nodiscard]] CASLOCK_API AcquireOptions standby_options(AcquireOptions options);

}  // namespace caslock
