#pragma once

#include "engine/context.hpp"

namespace caslock::engine {

/// The holds that a client has of one name: when each is to be renewed, and when it is lost.
class Leases {
public:
    Leases(std::string_view name, Context& context) : name_{name}, context_{context} {}

    void add(const HoldPtr& hold);
    /// For a hold that is being released.
    void remove(const HoldPtr& hold);

    /// Marks as lost those that the row does not have.
    void on_row(const store::Snapshot& seen, Instant now);
    /// These have a new lease, which counts from `lease_start`.
    void on_renewed(std::span<const HoldPtr> renewed, Instant lease_start, Instant now);
    /// A statement that was sent at `sent_at` has failed. Returns the pause before a renewal that
    /// is due should be tried again; `forever` if none is.
    Duration on_failure(const Failure& failure, Instant sent_at, Instant now);

    /// Reports losses, and forgets the holds whose lease is over. Returns whether a renewal has
    /// just become due.
    bool check(Instant now);
    /// It may be early, so that no event has to visit every hold.
    [[nodiscard]] Instant next_check() const { return next_check_; }

    [[nodiscard]] bool renewal_due() const { return renewal_due_; }
    /// The longest that a statement may take, so that a renewal has time for another.
    [[nodiscard]] Duration time_limit() const;
    [[nodiscard]] std::span<const HoldPtr> all() const { return holds_; }
    [[nodiscard]] bool empty() const { return holds_.empty(); }

private:
    const std::string_view name_;
    Context& context_;
    std::vector<HoldPtr> holds_;
    Instant next_check_ = never;
    bool renewal_due_ = false;
    int failed_renewals_ = 0;
};

}  // namespace caslock::engine
