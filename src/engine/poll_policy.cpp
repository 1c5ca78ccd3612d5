#include "engine/poll_policy.hpp"

namespace caslock::engine {
namespace {

// The estimate is capped, since one waiter that looks late would teach all the others to.
constexpr Duration min_per_place = 200us;
constexpr Duration max_per_place = 5ms;

Duration::rep places(std::size_t count) { return static_cast<Duration::rep>(count); }

}  // namespace

// Each look costs the server a new connection. But all who are ahead may give up at any moment, and
// the lock is then idle until the next look.
std::optional<Duration> rest_for(const Place& place, Duration waited, bool was_resting) {
    const bool slow = was_resting || place.hold_age > hold_age_to_rest || waited > wait_to_rest;
    if (place.position < first_resting_position || !slow) return std::nullopt;
    const auto per_place = std::clamp(place.hold_age / 16, min_rest_per_place, max_rest_per_place);
    const auto near = std::min(place.position, near_places);
    return std::min(std::min(per_place * places(near), max_near_rest) +
                        per_place * places(place.position - near),
                    max_rest);
}

void PollPolicy::schedule(const std::optional<Place>& place, Instant latest, Instant now) {
    resting_ = false;
    next_look_ = hurried_ ? now : latest;
    if (place) look_by(now + context_.jitter(interval(*place, now)));
}

Duration PollPolicy::interval(const Place& place, Instant now) {
    const auto moved = position_ - places(place.position);
    if (moved > 0) {
        const auto measured = (now - moved_at_) / moved;
        per_place_ = std::clamp((per_place_ + measured) / 2, min_per_place, max_per_place);
    }
    if (moved != 0) moved_at_ = now;
    position_ -= moved;
    if (place.behind_own) return max_poll_interval;
    const auto by_place = per_place_ * position_ - per_place_ * 2 / 3;
    return std::clamp(std::max(by_place, place.hold_age / 24), min_poll_interval,
                      max_poll_interval);
}

void PollPolicy::rest_until(Instant end) {
    resting_ = true;
    next_look_ = end;
}

void PollPolicy::look_now(Instant now) {
    next_look_ = now;
    hurried_ = true;
}

void PollPolicy::stop(bool watched) {
    resting_ = false;
    if (!watched) next_look_ = never;
}

}  // namespace caslock::engine
