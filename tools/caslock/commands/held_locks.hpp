#pragma once

#include "supervisor/polling.hpp"

#include <caslock/caslock.hpp>

#include <list>

namespace caslock::cli {

/// The locks of NAME and each --also, which `run` and `hold` keep and lose as one.
class HeldLocks {
public:
    /// Takes nothing if they were busy.
    void take(std::optional<std::vector<Lock>> granted);
    [[nodiscard]] std::vector<Lock>& all() { return locks_; }
    [[nodiscard]] const std::vector<Lock>& all() const { return locks_; }

    /// `event` must outlive this.
    void notify_of_loss(const EventFd& event);
    /// The earliest.
    [[nodiscard]] LeaseClock::time_point deadline() const;
    /// The first that is no longer held; or null.
    [[nodiscard]] const Lock* lost() const;
    /// For a lock that is lost, or whose deadline is near. `last_error` is the database's.
    [[nodiscard]] std::string why_lost(const std::string& last_error, Duration max_hold) const;
    [[nodiscard]] std::string why_unguarded() const;

    [[nodiscard]] std::vector<Token> tokens() const;
    /// For NAME. Empty on a database that has no SQL.
    [[nodiscard]] std::string fence_sql() const;

private:
    std::vector<Lock> locks_;
    std::list<std::stop_callback<std::function<void()>>> on_loss_;
    LeaseClock::time_point granted_at_;
};

}  // namespace caslock::cli
