#pragma once

#include "base/clock.hpp"
#include "base/random.hpp"

#include <caslock/error.hpp>

namespace caslock::detail {

/// Counts the failures of one operation, and says when to give up.
class Retries {
public:
    Retries(const Backoff& backoff, Duration timeout) : pauses_{backoff}, timeout_{timeout} {}

    /// The pause before the next try, or nothing to give up. Until `patience` ends it never gives
    /// up on `unavailable`. After that it allows for a connection that went stale, and once for a
    /// reply that was lost from a database that had answered.
    std::optional<Duration> after(const Error& error, Instant patience, bool reached);
    void succeeded();

    /// For the next call.
    [[nodiscard]] Instant deadline();
    /// How long to try what is only worth a moment.
    [[nodiscard]] Duration brief() const { return std::min<Duration>(timeout_, 1s); }
    [[nodiscard]] Instant failing_since() const { return failures_ > 0 ? failing_since_ : now(); }

private:
    Pauses pauses_;
    Duration timeout_;
    Instant call_began_ = now();
    Instant failing_since_;
    int failures_ = 0;
    bool last_chance_ = false;
};

}  // namespace caslock::detail
