#include "client/pace.hpp"

#include "base/random.hpp"

namespace caslock::detail {

bool Pace::slow(std::size_t position, Duration hold_age) {
    return hold_age > 20ms * static_cast<Duration::rep>(position + 1);
}

Duration Pace::next(Instant now, std::size_t position, Duration hold_age, bool notified) {
    if (position < position_) {
        const auto measured = (now - moved_at_) / static_cast<Duration::rep>(position_ - position);
        per_place_ = std::clamp<Duration>((per_place_ + measured) / 2, 200us, 10ms);
    }
    if (position != position_) moved_at_ = now;
    position_ = position;

    const auto by_place = per_place_ * static_cast<Duration::rep>(position) * 3 / 4;
    const auto by_age = notified ? hold_age * 2 : hold_age / 16;
    return jitter(std::min(std::max<Duration>({by_place, by_age, 400us}), longest));
}

}  // namespace caslock::detail
