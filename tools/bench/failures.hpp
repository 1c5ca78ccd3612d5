// What can go wrong in a crowd.
#pragma once

#include "trial.hpp"

#include <fmt/format.h>

#include <atomic>

namespace bench {

inline constexpr Metric failures{"failures", true};
inline constexpr Metric out_of_order{"out of order", true};

/// Counts the requests of a crowd that failed, and prints the first cause. Thread-safe.
class Failures {
public:
    void add(std::string_view cause) {
        if (count_++ == 0) fmt::print(stderr, "  the first failure: {}\n", cause);
    }

    [[nodiscard]] Reading reading() const { return {failures, static_cast<double>(count_)}; }

private:
    std::atomic<std::size_t> count_{};
};

}  // namespace bench
