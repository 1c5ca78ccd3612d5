#pragma once

#include "engine/context.hpp"
#include "rules/deadlock.hpp"

namespace caslock::engine {

/// Looks for the cycles that this client's waiters have closed. One reading of all rows with claims
/// serves them all.
class DeadlockDetector {
public:
    struct Findings {
        std::vector<std::pair<WaiterPtr, Failure>> victims{};
        /// Waiters that hold a lock that others wait for. Only these can be part of a cycle, so
        /// only they need a claim that names them.
        std::vector<WaiterPtr> blocking{};
    };

    /// When the next reading is due.
    [[nodiscard]] Instant due(const Context& context) const;
    void start(Context& context, Instant now);
    /// After a failure there are no waits.
    Findings finish(const rules::Waits& waits, const Context& context, Instant now);

private:
    struct Suspect {
        std::vector<rules::Wait> cycle;
        Instant since;
    };

    std::optional<Instant> sent_at_;
    Instant next_;
    Instant earliest_;
    Duration interval_ = min_deadlock_interval;
    std::map<std::string, Suspect> suspects_;  // By the waiter's id.
};

}  // namespace caslock::engine
