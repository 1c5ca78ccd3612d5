// The two ways out of a wait that would not end by itself.
#pragma once

#include "client/table.hpp"
#include "rules/acquire.hpp"
#include "rules/deadlock.hpp"

namespace caslock::detail {

/// Looks for a cycle that one waiter has closed.
class DeadlockWatch {
public:
    /// Looks if it is time to. Throws `deadlock`.
    void look(Table& table, const rules::Waiter& waiter, Call call);
    [[nodiscard]] Instant next_look() const { return next_look_; }

private:
    Time since_;
    Instant next_look_ = never;
    Duration interval_{};
    std::vector<rules::Wait> suspect_;
};

/// Counts one request's failures against each token, and revokes as BreakAfter says.
class Breaker {
public:
    Breaker(const BreakAfter& policy, const Backoff& backoff) : policy_{policy}, pauses_{backoff} {}

    /// Counts a failure against the holders that keep `request` out, if it is time to. Returns the
    /// grants that it revoked.
    std::vector<rules::Grant> failed(Table& table, const Snapshot& seen,
                                     const rules::Request& request, Call call);
    [[nodiscard]] Instant next_count() const { return next_count_; }

private:
    BreakAfter policy_;
    Pauses pauses_;
    Instant next_count_;
    std::map<Token, int> failures_;
};

}  // namespace caslock::detail
