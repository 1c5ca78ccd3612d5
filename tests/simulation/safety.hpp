// What must hold under any faults. It is judged from what callers were told, never from the row.
#pragma once

#include "engine/statement.hpp"
#include "simulation/world.hpp"

namespace caslock::simulation {

/// Records an answer, which must be the first, in time, and no error that nothing could cause.
void record_answer(World& world, Call& call, const std::optional<engine::Failure>& failure);

/// Records a new hold, which must fit beside the others and have a token in order.
void record_grant(World& world, Acquisition& granted, engine::HoldPtr hold);

/// Records that the lock stays taken for `duration` from some instant between `from` and now.
void record_keep(const World& world, Acquisition& held, TrueTime from, Duration duration);

/// Call it before each event of a process.
void check_losses_were_told(const World& world, const Process& process);

/// Call it after each. It records renewals, which must not come once a lease has run out.
void follow_deadlines(const World& world, Process& process);

/// For two statements that one process has in flight.
void check_no_common_name(const Process& process, const engine::Statement& first,
                          const engine::Statement& second);

}  // namespace caslock::simulation
