// Runs real engines in one thread on a fake clock, under faults, and checks what callers are told.
// A seed fixes the whole run.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>

namespace caslock::simulation {

/// What runs have exercised.
struct Counts {
    std::uint64_t statements = 0;
    std::uint64_t grants = 0;
    std::uint64_t busy = 0;
    std::uint64_t losses = 0;
    std::uint64_t deadlocks = 0;
    std::uint64_t waiter_runs = 0;  ///< Writes with a claim for several waiters.
    std::uint64_t rests = 0;
    std::uint64_t batches = 0;
    std::uint64_t waits = 0;  ///< On wake-up locks.
    std::uint64_t faults = 0;
};

struct Verdict {
    std::uint64_t digest{};  ///< Of every statement, reply and answer, with its time.
    std::string failure{};   ///< Empty if it passed. It names the seed, and how to replay it.
};

/// Adds to `counts`. Prints what happens to `trace`, unless that is null.
Verdict simulate(std::uint64_t seed, Counts& counts, std::FILE* trace = nullptr);

}  // namespace caslock::simulation
