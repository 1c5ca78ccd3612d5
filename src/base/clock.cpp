#include "base/clock.hpp"

#include <ctime>

namespace caslock {

LeaseClock::time_point LeaseClock::now() noexcept {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time_point{std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec / 1000}};
}

Time detail::system_time() {
    return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

}  // namespace caslock
