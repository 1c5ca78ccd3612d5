// When to try again after a failure, and when to give up.
#pragma once

#include "base/backoff.hpp"
#include "engine/timing.hpp"

namespace caslock::engine {

using detail::backoff_step;

/// The failures that one operation has met in a row.
class Retries {
public:
    /// Counts a try that began at `tried_at`. A new `streak` says that there was progress before
    /// it.
    void count(Instant tried_at, std::uint64_t streak = 0);

    /// The step to pause for before the next try, or nothing to give up. Until `patience` ends it
    /// never gives up. After that it allows for a connection that went stale, and once for a reply
    /// that was lost from a database that had been `reached`.
    [[nodiscard]] std::optional<Duration> pause(const Backoff& backoff, Instant patience,
                                                Duration brief, bool reached, Instant now) const;

    [[nodiscard]] int failures() const { return failures_; }
    [[nodiscard]] Instant failing_since() const { return failing_since_; }

private:
    int failures_ = 0;
    Instant failing_since_;
    std::uint64_t streak_ = 0;
};

}  // namespace caslock::engine
