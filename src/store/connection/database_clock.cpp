#include "store/connection/database_clock.hpp"

#include "rules/format.hpp"

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

// One part in this many: twice what NTP slews.
constexpr int drift = 1000;
// A lease allows for as much as this.
constexpr int worst_drift = 100;
// After a failover only the new clock is heard. By then the leases of the old one have ended.
constexpr Duration excess_remembered = 30s;

}  // namespace

void DatabaseClock::record(Time time, detail::Instant asked_at) {
    const std::scoped_lock lock{mutex_};
    const auto now = detail::now();
    const auto ahead = (time - time_) - (now - asked_at_);
    const auto behind = (asked_at - told_at_) - (time - time_);
    const auto apart = std::max(ahead, behind) - (now - told_at_) / worst_drift;
    if (time_ != Time{} && exceeds(apart)) {
        excess_ = apart;
        excess_until_ = now + excess_remembered;
    }
    time_ = time;
    asked_at_ = asked_at;
    told_at_ = now;
}

void DatabaseClock::expect_several_clocks() {
    const std::scoped_lock lock{mutex_};
    several_ = true;
}

Time DatabaseClock::earliest_at(detail::Instant instant) const {
    const std::scoped_lock lock{mutex_};
    const auto elapsed = instant - told_at_;
    return time_ + elapsed - std::chrono::abs(elapsed) / drift;
}

Duration DatabaseClock::allowance() const {
    return stated_.value_or(several_ ? default_clock_skew : 0s);
}

bool DatabaseClock::exceeds(Duration apart) const {
    return (several_ || allowance() > 0s) && apart > allowance() + rules::clock_resolution;
}

Duration DatabaseClock::allowed_skew() const {
    const std::scoped_lock lock{mutex_};
    return allowance();
}

bool DatabaseClock::is_excessive(Duration apart) const {
    const std::scoped_lock lock{mutex_};
    return exceeds(apart);
}

std::optional<Duration> DatabaseClock::excessive_skew() const {
    const std::scoped_lock lock{mutex_};
    return detail::now() < excess_until_ ? std::optional{excess_} : std::nullopt;
}

}  // namespace caslock::store
