#include "statistics.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace bench {

Spread spread(std::vector<double> samples) {
    if (samples.empty()) {
        constexpr double none = std::numeric_limits<double>::quiet_NaN();
        return {none, none, none};
    }
    std::sort(samples.begin(), samples.end());
    const std::size_t count = samples.size();
    return {samples.front(), std::midpoint(samples[(count - 1) / 2], samples[count / 2]),
            samples.back()};
}

double fairness(std::span<const double> shares) {
    const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
    const double squares = std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0);
    return squares > 0 ? sum * sum / (static_cast<double>(shares.size()) * squares) : 0;
}

std::size_t count_overtaken(std::span<const std::size_t> places) {
    std::size_t overtaken = 0;
    std::size_t latest = 0;
    for (const std::size_t place : places) {
        if (place < latest) ++overtaken;
        latest = std::max(latest, place);
    }
    return overtaken;
}

History examine(std::vector<Hold> holds, std::size_t contenders, Clock::time_point start,
                Clock::time_point end) {
    std::sort(holds.begin(), holds.end(),
              [](const Hold& a, const Hold& b) { return a.from < b.from; });
    History history;
    std::vector<double> grants(contenders);
    std::vector<double> hand_offs;
    const Hold* last_to_end = nullptr;
    for (const Hold& hold : holds) {
        if (hold.from <= end) ++grants.at(hold.contender);
        const Milliseconds gap = hold.from - (last_to_end != nullptr ? last_to_end->to : start);
        history.longest_stall = std::max(history.longest_stall, gap);
        if (last_to_end != nullptr) {
            if (gap.count() < 0) {
                ++history.overlaps;
            } else if (hold.contender != last_to_end->contender) {
                hand_offs.push_back(gap.count());
            }
        }
        if (last_to_end == nullptr || hold.to > last_to_end->to) last_to_end = &hold;
    }
    history.per_second =
        std::accumulate(grants.begin(), grants.end(), 0.0) / Seconds{end - start}.count();
    history.fairness = fairness(grants);
    history.hand_off = Milliseconds{spread(hand_offs).median};
    return history;
}

}  // namespace bench
