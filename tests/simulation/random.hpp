#pragma once

#include <caslock/types.hpp>

#include <initializer_list>

namespace caslock::simulation {

/// SplitMix64. The standard engines take longer to seed than many a run takes.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_{seed} { state_ = next(); }

    std::uint64_t next() {
        auto bits = state_ += 0x9e3779b97f4a7c15U;
        bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
        bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
        return bits ^ (bits >> 31U);
    }

    std::size_t below(std::size_t count) { return next() % count; }
    bool percent(std::size_t chance) { return below(100) < chance; }

    /// Both ends are included.
    std::size_t between(std::size_t low, std::size_t high) { return low + below(high - low + 1); }
    Duration between(Duration low, Duration high) {
        return low + Duration{below(static_cast<std::size_t>((high - low).count()) + 1)};
    }
    Duration up_to(Duration high) { return between(Duration{}, high); }

    template <class Value>
    Value pick(std::initializer_list<Value> values) {
        return values.begin()[below(values.size())];
    }

private:
    std::uint64_t state_;
};

}  // namespace caslock::simulation
