#include "engine/retries.hpp"

#include <utility>

namespace caslock::engine {

void Retries::count(Instant tried_at, std::uint64_t streak) {
    if (std::exchange(streak_, streak) != streak) failures_ = 0;
    if (failures_++ == 0) failing_since_ = tried_at;
}

std::optional<Duration> Retries::pause(const Backoff& backoff, Instant patience, Duration brief,
                                       bool reached, Instant now) const {
    const auto step = backoff_step(backoff, failures_);
    if (now < patience) return std::min(step, patience - now);

    const bool quick = now - failing_since_ < brief;
    if (quick ? failures_ >= max_quick_failures : failures_ > 1 || !reached) return std::nullopt;
    return std::min(step, pause_before_last_try);
}

}  // namespace caslock::engine
