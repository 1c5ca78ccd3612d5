#include "client/pace.hpp"

#include "base/random.hpp"

namespace caslock::detail {

void Pace::move_to(std::size_t position) {
    const auto places = position_ - static_cast<Duration::rep>(position);
    const auto time = now();
    if (places > 0) {
        // Capped, since one waiter that oversleeps would teach all the others to.
        const auto measured = (time - moved_at_) / places;
        per_place_ = std::clamp<Duration>((per_place_ + measured) / 2, 200us, 5ms);
        handed_off_at_ = time;
    }
    if (places != 0) moved_at_ = time;
    position_ -= places;
}

bool Pace::slow() const { return now() - handed_off_at_ > 40ms * (position_ + 1); }

Duration Pace::pause(bool notified) const {
    const auto hold_age = now() - handed_off_at_;
    const auto by_place = per_place_ * position_ - per_place_ * 2 / 3;
    const auto by_age = notified ? hold_age * 2 : hold_age / 24;
    return jitter(std::min(std::max<Duration>({by_place, by_age, 500us}), longest));
}

}  // namespace caslock::detail
