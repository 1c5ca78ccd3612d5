#pragma once

#include <caslock/options.hpp>

#include <algorithm>
#include <cmath>

namespace caslock::detail {

/// The `nth` step of a Backoff, counted from 1, before its jitter.
inline Duration backoff_step(const Backoff& backoff, int nth) {
    using Exact = std::chrono::duration<double, std::micro>;
    const Exact step = backoff.initial * std::pow(backoff.multiplier, nth - 1);
    return std::chrono::ceil<Duration>(std::min<Exact>(step, backoff.max));
}

}  // namespace caslock::detail
