#pragma once

#include <caslock/options.hpp>

#include <cstdint>
#include <string>

namespace caslock::detail {

/// From the kernel each time: a generator's state would be copied by a fork or a snapshot.
std::uint64_t random_bits();

/// Up to 10 characters that need no escape in SQL or JSON, of 6 random bits each.
std::string random_text(std::size_t length);

/// Somewhere in the upper half of `step`.
Duration jitter(Duration step);

/// The successive pauses of a Backoff.
class Pauses {
public:
    explicit Pauses(const Backoff& backoff) : backoff_{backoff}, step_{backoff.initial} {}

    Duration next();
    void reset() { step_ = backoff_.initial; }

private:
    Backoff backoff_;
    Duration step_;
};

}  // namespace caslock::detail
