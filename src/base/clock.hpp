#pragma once

#include <caslock/types.hpp>

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace caslock::detail {

using namespace std::chrono_literals;

using Instant = LeaseClock::time_point;
inline constexpr Instant never = Instant::max();

inline Instant now() noexcept { return LeaseClock::now(); }

/// Saturates, so that `forever` gives `never`.
inline Instant after(Instant start, Duration duration) noexcept {
    return duration > max_duration ? never : start + duration;
}

/// One wait, which may end early. A condition variable's clock stops in suspend, so it is short.
inline void doze(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Instant end) {
    if (end == never) {
        signal.wait(lock);
    } else {
        signal.wait_for(lock, std::min<Duration>(end - now(), 250ms));
    }
}

/// Returns whether `ready` came true before `end`.
template <class Predicate>
bool wait_until(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Instant end,
                Predicate ready) {
    while (!ready()) {
        if (now() >= end) return false;
        doze(signal, lock, end);
    }
    return true;
}

/// This host's wall clock, for the stores that have no other.
Time system_time();

}  // namespace caslock::detail
