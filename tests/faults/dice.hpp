#pragma once

#include <caslock/types.hpp>

#include <algorithm>
#include <random>

namespace caslock::faults {

/// Random choices that follow from a seed. Each stream of one seed is independent.
class Dice {
public:
    Dice(std::uint64_t seed, std::uint64_t stream) : engine_{seeded(seed, stream)} {}

    std::size_t below(std::size_t count) {
        return std::uniform_int_distribution<std::size_t>{0, count - 1}(engine_);
    }
    bool one_in(std::size_t count) { return below(count) == 0; }
    Duration between(Duration low, Duration high) {
        return Duration{std::uniform_int_distribution{low.count(), high.count()}(engine_)};
    }
    template <class Range>
    void shuffle(Range& range) {
        std::ranges::shuffle(range, engine_);
    }

private:
    static std::mt19937_64 seeded(std::uint64_t seed, std::uint64_t stream) {
        std::seed_seq words{seed, seed >> 32U, stream, stream >> 32U};
        return std::mt19937_64{words};
    }

    std::mt19937_64 engine_;
};

}  // namespace caslock::faults
