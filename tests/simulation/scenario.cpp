#include "simulation/scenario.hpp"

#include "engine/timing.hpp"

namespace caslock::simulation {
namespace {

Pattern draw_pattern(Random& random) {
    const auto roll = random.below(100);
    if (roll < 2) return Pattern::crowd;
    if (roll < 14) return Pattern::burst;
    if (roll < 28) return Pattern::nested;
    return roll < 42 ? Pattern::leases : Pattern::mixed;
}

// Each run leaves most kinds out, since one fault often hides what another would show.
FaultRates draw_fault_rates(Random& random) {
    const auto rate = [&] { return random.percent(40) ? random.pick({3U, 10U, 25U}) : 0; };
    const auto count = [&] { return random.percent(25) ? random.between(1, 2) : 0; };
    return {.delayed = rate(),
            .lost_requests = rate() / 2,
            .lost_replies = rate(),
            .early_failures = rate(),
            .paused_senders = rate() / 2,
            .stalled_commits = rate() / 2,
            .bad_wake_ups = 2 * rate(),
            .outages = count(),
            .row_locks = count(),
            .pauses = count(),
            .crashes = count(),
            .purges = 4 * count(),
            .floods = random.percent(2) ? 1U : 0U};
}

}  // namespace

Scenario draw_scenario(Random& random) {
    Scenario scenario{.pattern = draw_pattern(random),
                      .clients = random.between(2, random.pick({3U, 8U})),
                      .names = {"a", "b", "c"},
                      .requests = random.between(3, 9),
                      .span = random.pick<Duration>({20ms, 300ms, 2s}),
                      .typical_hold = random.pick<Duration>({2ms, 20ms, 200ms}),
                      .shared_percent = random.pick({0U, 30U, 80U}),
                      .semaphore_percent = random.pick({0U, 50U, 100U}),
                      .option_percent = random.pick({0U, 8U, 20U}),
                      .revokes = random.percent(25),
                      .timeout = random.pick<Duration>({2s, 5s}),
                      .max_latency = random.pick<Duration>({1ms, 8ms, 25ms}),
                      .wakes = random.percent(80),
                      .longest_chain = random.pick({2U, 1000U}),
                      .plain_percent = random.pick({0U, 0U, 50U, 100U}),
                      .faulty = random.percent(65)};
    scenario.names.resize(scenario.pattern == Pattern::nested ? random.between(2, 3)
                                                              : random.pick({1U, 1U, 2U, 3U}));
    if (scenario.pattern != Pattern::mixed) scenario.requests /= 2;
    if (scenario.pattern == Pattern::crowd) {
        scenario.clients = engine::first_resting_position + random.between(2, 4);
        scenario.wakes = true;  // Polling alone would make the run several times longer.
    }
    if (scenario.faulty) {
        scenario.faults = draw_fault_rates(random);
        scenario.faults_end = scenario.span + random.between(200ms, 4s);
        if (scenario.pattern == Pattern::leases) scenario.faults_end += 2s;
        if (random.percent(30)) scenario.timeout = 500ms;
    }
    return scenario;
}

}  // namespace caslock::simulation
