#include "engine/poll_interval.hpp"

namespace caslock::engine {
namespace {

// The estimate is capped, since one waiter that looks late would teach all the others to.
constexpr Duration min_per_place = 200us;
constexpr Duration max_per_place = 5ms;

}  // namespace

bool PollInterval::move_to(std::size_t position, Instant now) {
    const auto places = position_ - static_cast<Duration::rep>(position);
    if (places > 0) {
        const auto measured = (now - moved_at_) / places;
        per_place_ = std::clamp((per_place_ + measured) / 2, min_per_place, max_per_place);
        handed_off_at_ = now;
    }
    if (places != 0) moved_at_ = now;
    position_ -= places;
    return places > 0;
}

bool PollInterval::slow(Instant now) const {
    return now - handed_off_at_ > slow_place * (position_ + 1);
}

Duration PollInterval::interval(bool notified, Instant now) const {
    const auto hold_age = now - handed_off_at_;
    const auto by_place = per_place_ * position_ - per_place_ * 2 / 3;
    const auto by_age = notified ? hold_age * 2 : hold_age / 24;
    return std::clamp(std::max(by_place, by_age), min_poll_interval, max_poll_interval);
}

}  // namespace caslock::engine
