// Far back in a slow queue a client rests: it looks seldom, and keeps no connection in between.
#pragma once

#include "engine/timing.hpp"

namespace caslock::engine {

struct Rest {
    Instant since;
    Duration length;
    /// The look from which the queue's pace is measured: the last before it was seen to move.
    Instant measured_from;
    std::size_t position_then;
};

/// The rest of a client that has this `position` and has `waited` so long; nothing if it
/// should look often. `length` is before its jitter.
std::optional<Rest> next_rest(const store::Snapshot& seen, std::size_t position, Duration waited,
                              const std::optional<Rest>& last, Instant now);

}  // namespace caslock::engine
