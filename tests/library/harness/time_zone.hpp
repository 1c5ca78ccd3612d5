#pragma once

#include <chrono>
#include <string>

namespace caslock::test {

/// A value for TZ: five hours west of UTC, with daylight saving that starts and ends at these
/// distances from now.
[[nodiscard]] std::string zone_with_summer(std::chrono::minutes start, std::chrono::minutes end);

}  // namespace caslock::test
