// What must come true once the faults have ended.
#pragma once

#include "simulation/world.hpp"

namespace caslock::simulation {

/// The longest that callers may go without any answer, after the faults.
Duration max_stall(const World& world);

/// The first call that has no answer; null if there is none.
const Call* find_pending_call(const World& world);

/// The first watcher whose last notice differs from the row; null if there is none.
const Watcher* find_misinformed_watcher(const World& world);

/// For a process whose engine is idle: the rows must have no claim or hold of it.
void check_nothing_left(const World& world, const Process& process);

}  // namespace caslock::simulation
