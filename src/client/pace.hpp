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

    /// Whether a wait has become slow enough for notifications to pay. In a quick queue each one
    /// would wake every listener on the server.
    static bool slow(std::size_t position, Duration hold_age);

    /// `hold_age` is the time since the lock last changed hands.
    Duration next(Instant now, std::size_t position, Duration hold_age, bool notified);

private:
    Duration per_place_ = 2ms;
    std::size_t position_ = 0;
    Instant moved_at_;
};

}  // namespace caslock::detail
