#pragma once

#include "base/clock.hpp"

namespace caslock::store {

/// Turns a local instant into a time by the database's clock, so that a statement can carry its
/// caller's deadline. Thread-safe.
class DatabaseClock {
public:
    /// Takes a time that the database has just told.
    void record(Time time) {
        const std::scoped_lock lock{mutex_};
        time_ = time;
        recorded_at_ = detail::now();
    }

    /// The database's clock shows at least this at `instant`. The bound loosens as the record ages,
    /// until a write misses its deadline, and the read that follows renews it.
    [[nodiscard]] Time earliest_at(detail::Instant instant) const {
        const std::scoped_lock lock{mutex_};
        const auto elapsed = instant - recorded_at_;
        return time_ + elapsed - std::chrono::abs(elapsed) / drift;
    }

private:
    // One part in this many: twice what NTP slews.
    static constexpr int drift = 1000;

    mutable std::mutex mutex_;
    Time time_;
    detail::Instant recorded_at_;
};

}  // namespace caslock::store
