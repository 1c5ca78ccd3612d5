#pragma once

#include "base/clock.hpp"

namespace caslock::simulation {

using namespace std::chrono_literals;
using detail::Instant;
using detail::never;

/// The time since a run began, which only the simulator knows. `forever` stands for "not yet".
using TrueTime = Duration;

/// The database's clock does not drift, since only the difference in rate counts.
inline Time database_time(TrueTime time) { return Time{1'800'000'000s + time}; }

/// A client's monotonic clock.
struct DriftingClock {
    static constexpr std::int64_t million = 1'000'000;

    Instant start{};
    std::int64_t drift_ppm{};

    [[nodiscard]] Instant read(TrueTime time) const {
        return start + time * (million + drift_ppm) / million;
    }
    /// When it first shows `instant` or more.
    [[nodiscard]] TrueTime reaches(Instant instant) const {
        if (instant == never) return forever;
        if (instant <= start) return {};
        const auto rate = million + drift_ppm;
        return TrueTime{((instant - start).count() * million + rate - 1) / rate};
    }
};

}  // namespace caslock::simulation
