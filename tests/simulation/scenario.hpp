// The size, the kind of work and the fault rates of one run.
#pragma once

#include "simulation/clock.hpp"
#include "simulation/random.hpp"

#include <string>
#include <vector>

namespace caslock::simulation {

/// What a run has besides a few random requests.
enum class Pattern {
    mixed,
    burst,   ///< So many waiters in one client that they form runs.
    crowd,   ///< So many clients in one queue that some rest.
    nested,  ///< Owners that hold one name and wait for another.
    leases,  ///< Holds that outlast their leases, and so depend on renewals.
};

struct FaultRates {
    // Of 100 statements.
    std::size_t delayed{};
    std::size_t lost_requests{};
    std::size_t lost_replies{};
    std::size_t early_failures{};  ///< The connection fails, and the request arrives later.
    std::size_t paused_senders{};  ///< The client pauses while the statement is in flight.
    std::size_t stalled_commits{};
    /// Of 100 wake-up locks, those that are missing, or given up too early or never.
    std::size_t bad_wake_ups{};
    // How many in the run.
    std::size_t outages{};
    std::size_t row_locks{};
    std::size_t pauses{};
    std::size_t crashes{};
    std::size_t purges{};
    std::size_t floods{};  ///< A client fills a queue, and dies.
};

struct Scenario {
    Pattern pattern{};
    std::size_t clients{};
    std::vector<std::string> names{};
    std::size_t requests{};
    Duration span{};          ///< Requests begin within this time.
    Duration typical_hold{};  ///< Most holds are shorter.
    std::size_t shared_percent{};
    std::size_t semaphore_percent{};
    std::size_t option_percent{};  ///< The chance of each unusual option or call.
    bool revokes{};
    Duration timeout{};
    Duration max_latency{};  ///< One way, with no fault.
    bool wakes{};            ///< Whether the database has wake-up locks.
    std::size_t longest_chain{};
    std::size_t plain_percent{};  ///< Of the clients, those with no batches or edits.

    bool faulty{};
    FaultRates faults{};
    TrueTime faults_end{};
};

Scenario draw_scenario(Random& random);

}  // namespace caslock::simulation
