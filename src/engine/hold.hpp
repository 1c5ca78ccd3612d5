#pragma once

#include "engine/timing.hpp"

#include <mutex>
#include <stop_token>
#include <string>

namespace caslock::engine {

/// What never changes about a grant.
struct Grant {
    std::string name;
    std::string id;
    std::string owner;
    Mode mode;
    Renewal renewal;
    Token token;
    Duration lease;
    Instant granted_at;   ///< From before the database read its clock.
    Instant renew_until;  ///< The maximum hold.
    Duration grace{};     ///< The hold is lost this long before its deadline.

    /// The part of the lease within which a renewal must succeed.
    [[nodiscard]] Duration usable_lease() const { return lease - grace; }
};

/// What this process knows of one grant's lease. The engine changes it and Locks read it, so it is
/// thread-safe. Once any caller has seen it lost, it stays lost.
class Hold {
public:
    explicit Hold(Grant granted);

    const Grant grant;

    // Only the engine uses these two.

    /// The end of a keep_for() that has not been written. No release goes without it.
    Instant keep_owed_until;
    /// Of a shared hold: how it is thought to stand in the row.
    std::shared_ptr<rules::Grant> claim;

    [[nodiscard]] bool held(Instant now);
    [[nodiscard]] Instant deadline() const;
    /// When it is lost, unless a renewal comes first.
    [[nodiscard]] Instant held_until() const { return deadline() - grant.grace; }
    /// When the next renewal is due; `never` if there will be none.
    [[nodiscard]] Instant renewal_due(Instant now);
    /// Empty unless it is lost.
    [[nodiscard]] std::string why_lost(Instant now);
    [[nodiscard]] std::stop_token lost_token(Instant now);

    /// Starts a new lease, unless the old one has run out meanwhile. Returns whether it did.
    bool extend(Instant asked_at, Instant now);
    /// Remembers why a renewal failed, in case the lease runs out.
    void note_failed_renewal(std::string cause);

    /// Whether the database still keeps others out until the deadline, as after a revocation.
    enum class Lease { stands, over };
    /// Keeps an earlier cause.
    void lose(std::string why, Lease lease, Instant now);
    /// Returns true to the first caller after a loss, who must report it.
    bool take_loss(Instant now);
    /// What to stop if it is lost. It has no state if it is not, or if nobody has a token.
    [[nodiscard]] std::stop_source loss_signal() const;

    /// Ends the hold in this process. Returns true to the first caller, who must tell the database.
    bool end(Instant now);

private:
    bool check_held(Instant now);

    mutable std::mutex mutex_;
    Instant renewed_at_;
    Instant deadline_;
    std::string cause_;  // Of the loss, or until then of the last renewal's failure.
    std::stop_source lost_signal_{std::nostopstate};
    bool lost_ = false;
    bool ended_ = false;
    bool reported_ = false;
};

using HoldPtr = std::shared_ptr<Hold>;

}  // namespace caslock::engine
