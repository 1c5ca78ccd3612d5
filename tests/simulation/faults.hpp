#pragma once

#include "simulation/client.hpp"

namespace caslock::simulation {

/// Schedules the outages, locked rows, pauses and crashes, which all end by Scenario::faults_end.
/// The faults of single statements are drawn as they are sent.
void schedule_faults(World& world, Clients& clients);

}  // namespace caslock::simulation
