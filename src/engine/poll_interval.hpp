#pragma once

#include "engine/timing.hpp"

namespace caslock::engine {

/// How long a client in a queue waits between two looks at the row.
///
/// It waits for a part of the time that its turn should take to come. So a hand-off costs a few
/// reads however long the queue is, and a long wait costs a few a second.
class PollInterval {
public:
    /// Returns whether the position has fallen.
    bool move_to(std::size_t position, Instant now);
    void set_last_hand_off(Instant instant) { handed_off_at_ = instant; }

    [[nodiscard]] bool at_head() const { return position_ == 0; }
    /// Whether the wait has become slow enough for notifications to pay. In a quick queue each one
    /// would wake every listener on the server.
    [[nodiscard]] bool slow(Instant now) const;
    /// Before its jitter.
    [[nodiscard]] Duration interval(bool notified, Instant now) const;

private:
    Duration per_place_ = 2ms;
    Duration::rep position_ = 0;
    Instant moved_at_;
    Instant handed_off_at_;
};

}  // namespace caslock::engine
