#pragma once

#include "base/backoff.hpp"
#include "base/export.hpp"

#include <cstdint>
#include <string>

namespace caslock::detail {

/// From the kernel each time: a generator's state would be copied by a fork or a snapshot.
CASLOCK_FOR_DRIVERS std::uint64_t random_bits();

/// Up to 10 characters that need no escape in SQL or JSON, of 6 random bits each.
std::string random_text(std::size_t length);

/// Somewhere in the upper half of `step`.
CASLOCK_FOR_DRIVERS Duration jitter(Duration step);

/// The successive pauses of a Backoff.
class Pauses {
public:
    explicit Pauses(const Backoff& backoff) : backoff_{backoff} {}

    Duration next() { return jitter(backoff_step(backoff_, ++count_)); }

private:
    Backoff backoff_;
    int count_ = 0;
};

}  // namespace caslock::detail
