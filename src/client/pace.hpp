#pragma once

#include "base/clock.hpp"

namespace caslock::detail {

/// How long a waiter in the queue sleeps between two looks at its row.
///
/// It sleeps for a part of the time that its turn should take to come. So a hand-off costs a few
/// reads however long the queue is, and a long wait costs a few a second.
class Pace {
public:
    /// Less than a turn, so that a live waiter never misses one.
    static constexpr Duration longest = 450ms;

    /// The lock has changed hands if the position has fallen.
    void move_to(std::size_t position);
    /// The time since the lock last changed hands.
    void set_hold_age(Duration age) { handed_off_at_ = now() - age; }

    [[nodiscard]] bool at_head() const { return position_ == 0; }
    /// Whether the wait has become slow enough for notifications to pay. In a quick queue each one
    /// would wake every listener on the server.
    [[nodiscard]] bool slow() const;
    [[nodiscard]] Duration pause(bool notified) const;

private:
    Duration per_place_ = 2ms;
    Duration::rep position_ = 0;
    Instant moved_at_;
    Instant handed_off_at_;
};

}  // namespace caslock::detail
