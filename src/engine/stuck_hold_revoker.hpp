#pragma once

#include "engine/operations.hpp"

#include <map>

namespace caslock::engine {

/// Counts one request's failures against each token, and revokes as BreakAfter says.
class StuckHoldRevoker {
public:
    [[nodiscard]] Instant next_count() const { return next_count_; }
    /// The step of the request's backoff that follows the next count.
    [[nodiscard]] Duration step(const Request& request) const;
    /// Counts a failure against the holders of `row`.
    void count(const rules::Row& row, Time time, Instant next_count);

    /// Revokes the holds that keep `request` out and have failed it often enough, and returns them.
    std::vector<rules::Grant> revoke(rules::Row& row, Time time, const Request& request) const;

private:
    int counts_ = 0;
    Instant next_count_;
    std::map<Token, int> failures_;
};

}  // namespace caslock::engine
