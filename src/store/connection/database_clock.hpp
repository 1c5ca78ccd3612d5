#pragma once

#include "base/clock.hpp"

#include <optional>

namespace caslock::store {

/// What a client knows of the database's clock, or clocks. It turns a local instant into their
/// time, so that a statement can carry its caller's deadline. Thread-safe.
class DatabaseClock {
public:
    /// `stated` is the skew that the user has allowed for, if any.
    explicit DatabaseClock(std::optional<Duration> stated) : stated_{stated} {}

    /// Takes a time that the database has just told, for a statement sent at `asked_at`.
    void record(Time time, detail::Instant asked_at);
    void expect_several_clocks();

    /// The clock that spoke last shows at least this at `instant`. The bound loosens as the record
    /// ages, until a write misses its deadline, and the read that follows renews it.
    [[nodiscard]] Time earliest_at(detail::Instant instant) const;

    [[nodiscard]] std::optional<Duration> stated_skew() const { return stated_; }
    /// How far apart the clocks may be.
    [[nodiscard]] Duration allowed_skew() const;
    /// Whether clocks that are `apart` break that allowance. A single clock never does.
    [[nodiscard]] bool is_excessive(Duration apart) const;
    /// An excessive skew between two readings, if one was seen of late.
    [[nodiscard]] std::optional<Duration> excessive_skew() const;

private:
    [[nodiscard]] Duration allowance() const;
    [[nodiscard]] bool exceeds(Duration apart) const;

    const std::optional<Duration> stated_;
    mutable std::mutex mutex_;
    bool several_ = false;
    Time time_;
    detail::Instant asked_at_;
    detail::Instant told_at_;
    Duration excess_{};
    detail::Instant excess_until_;
};

}  // namespace caslock::store
