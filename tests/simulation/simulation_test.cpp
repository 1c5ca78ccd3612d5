#include "simulation/simulation.hpp"

#include <gtest/gtest.h>

#include <set>

namespace caslock::simulation {
namespace {

constexpr std::uint64_t seeds_in_a_case = 1000;

class Seeds : public testing::TestWithParam<std::uint64_t> {};

TEST_P(Seeds, KeepEveryGuarantee) {
    Counts counts;
    const auto first = 1 + GetParam() * seeds_in_a_case;
    for (auto seed = first; seed < first + seeds_in_a_case; ++seed) {
        const auto verdict = simulate(seed, counts);
        ASSERT_TRUE(verdict.failure.empty()) << verdict.failure;
    }
    // Passing means little if the work no longer gets this far.
    EXPECT_GT(counts.grants, seeds_in_a_case);
    EXPECT_GT(counts.faults, seeds_in_a_case);
    EXPECT_GT(counts.busy, 0U);
    EXPECT_GT(counts.losses, 0U);
    EXPECT_GT(counts.deadlocks, 0U);
    EXPECT_GT(counts.waiter_runs, 0U);
    EXPECT_GT(counts.rests, 0U);
    EXPECT_GT(counts.batches, 0U);
    EXPECT_GT(counts.waits, 0U);
}

INSTANTIATE_TEST_SUITE_P(Simulation, Seeds, testing::Range<std::uint64_t>(0, 4));

TEST(Simulation, ASeedReplaysExactly) {
    constexpr std::uint64_t seeds = 100;
    Counts counts;
    std::vector<std::uint64_t> digests;
    digests.reserve(seeds);
    for (std::uint64_t seed = 0; seed < seeds; ++seed)
        digests.push_back(simulate(seed, counts).digest);
    EXPECT_EQ(std::set(digests.begin(), digests.end()).size(), seeds);

    // In another order and with a trace, since a replay differs in both from the run that failed.
    auto* trace = std::tmpfile();
    ASSERT_NE(trace, nullptr);
    for (auto seed = seeds; seed-- > 0;) {
        EXPECT_EQ(simulate(seed, counts, trace).digest, digests[seed]) << "seed " << seed;
    }
    EXPECT_GT(std::ftell(trace), 0);
    std::fclose(trace);
}

}  // namespace
}  // namespace caslock::simulation
