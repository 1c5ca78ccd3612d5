// When to try again after a failure, and when to give up. Every kind of caller has this one policy.
#pragma once

#include "base/backoff.hpp"
#include "engine/operations.hpp"

namespace caslock::engine {

using detail::backoff_step;

/// Until `patience` ends it never gives up. After that it allows for a connection that went stale,
/// which fails within `brief`, and with `last_try` once for a reply that was lost.
struct RetryPolicy {
    Backoff backoff;
    Instant patience;
    Duration brief;
    bool last_try;
};

/// The failures that one operation has met in a row.
class Retries {
public:
    struct Try {
        Instant began;
        std::uint64_t streak;  ///< A new one says that there was progress before this try.
        Instant ended;
    };

    /// Counts a failure. Returns the step to pause for, or nothing to give up.
    std::optional<Duration> after(const Failure& failure, Try failed, const RetryPolicy& policy);

    [[nodiscard]] int failures() const { return failures_; }
    /// When the failures began, if `next` is to fail too.
    [[nodiscard]] Instant since(Try next) const {
        return failures_ > 0 && next.streak == streak_ ? since_ : next.began;
    }

private:
    int failures_ = 0;
    Instant since_;
    std::uint64_t streak_ = 0;
};

}  // namespace caslock::engine
