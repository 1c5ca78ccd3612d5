#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

namespace bench {

/// The same in every process of the host, so that their histories can be merged.
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Milliseconds = std::chrono::duration<double, std::milli>;

struct Spread {
    double min{};
    double median{};
    double max{};
};

/// All NaN without samples.
Spread spread(std::vector<double> samples);

/// Jain's index: 1 when all shares are equal, 1/n when one has everything, 0 when nobody has any.
double fairness(std::span<const double> shares);

/// Takes the places of arrival in the order of service, and counts those served after a later one.
std::size_t count_overtaken(std::span<const std::size_t> places);

/// From the return of the acquire to just before the release.
struct Hold {
    std::size_t contender{};
    Clock::time_point from{};
    Clock::time_point to{};
};

/// What the holds of one lock show.
struct History {
    /// These two count the holds that began by `end`.
    double per_second{};
    double fairness{};
    /// Holds that began before an earlier one had ended.
    std::size_t overlaps{};
    /// The longest time without a holder, from `start` on.
    Milliseconds longest_stall{};
    /// The median gap between the holds of two different contenders. NaN if there is none.
    Milliseconds hand_off{};
};

History examine(std::vector<Hold> holds, std::size_t contenders, Clock::time_point start,
                Clock::time_point end);

}  // namespace bench
