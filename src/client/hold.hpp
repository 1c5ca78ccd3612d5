#pragma once

#include "base/clock.hpp"

#include <memory>
#include <optional>
#include <stop_token>
#include <string>

namespace caslock::detail {

class Core;
class Owner;

/// Allows for clocks that differ in rate, and for one that counts whole milliseconds.
inline Duration clock_margin(Duration span) { return span / 100 + 10ms; }

/// The end of a lease that was asked for at `asked_at`, less that margin.
inline Instant lease_deadline(Instant asked_at, Duration lease) {
    return asked_at + lease - clock_margin(lease);
}

struct Terms {
    std::string name;
    std::string id;
    std::string owner;
    Mode mode;
    Token token;
    Duration lease;
    Instant granted_at;   ///< From before the database read its clock.
    Instant renew_until;  ///< The maximum hold.
    bool background;
};

/// What this process knows of one grant. It does no I/O. Thread-safe.
class Hold {
public:
    Hold(std::shared_ptr<Core> its_core, std::shared_ptr<Owner> its_session, Terms its_terms);

    const std::shared_ptr<Core> core;
    const std::shared_ptr<Owner> session;  ///< May be null.
    const Terms terms;

    [[nodiscard]] bool held() const;
    [[nodiscard]] Instant deadline() const;
    /// When the next renewal is due; `never` if there will be none.
    [[nodiscard]] Instant renewal_due() const;
    /// Empty unless it is lost. That includes a deadline that has just passed.
    [[nodiscard]] std::string why_lost() const;
    [[nodiscard]] std::stop_token lost_token();

    /// Starts a new lease, unless the old one has run out meanwhile. Returns whether it did.
    bool extend(Instant asked_at);
    /// Remembers why a renewal failed, for the day that the lease runs out.
    void note_trouble(std::string trouble);
    /// `lease_stands` says that nobody else can be granted the lock before the deadline.
    void lose(std::string why, bool lease_stands);

    /// For a loss that only the release finds, when the hold has already ended here.
    void lose_at_release(std::string why);

    /// Remembers a keep_for() that failed, so that no release goes before it.
    void owe_keep(Instant until);
    /// What is left of that time.
    [[nodiscard]] Duration owed_keep() const;

    /// Returns true to the first caller after a loss, who must announce it.
    bool take_loss();
    /// What to stop if it is lost. It has no state if it is not, or if nobody has a token.
    [[nodiscard]] std::stop_source loss_signal() const;

    /// Counts one more Lock. Returns false if the last one is gone.
    bool enter();
    /// Returns whether that was the last one.
    bool leave();
    [[nodiscard]] std::size_t entries() const;
    /// Ends the hold in this process. Returns true to the first caller, who must tell the database.
    bool end();
    [[nodiscard]] bool ended() const;

    /// Its places in the Keeper's two schedules, which alone touch them.
    Instant renewal_slot = never;
    Instant deadline_slot = never;

private:
    [[nodiscard]] bool held_locked() const;
    [[nodiscard]] std::string why_lost_locked() const;

    mutable std::mutex mutex_;
    Instant renewed_at_;
    Instant deadline_;
    Instant keep_until_;
    std::string why_lost_;
    std::string trouble_;
    std::stop_source lost_{std::nostopstate};
    std::size_t entries_ = 1;
    bool ended_ = false;
    bool announced_ = false;
};

}  // namespace caslock::detail
