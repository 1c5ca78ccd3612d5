// What must also hold in a run with no faults: arrival order, prompt hand-offs, and a true cause
// for each refusal and loss.
#pragma once

#include "engine/statement.hpp"
#include "simulation/world.hpp"

namespace caslock::simulation {

/// Takes the events that the reply to a statement has caused.
void note_arrivals(World& world, const Process& process, const engine::Statement& statement,
                   TrueTime sent_at, const std::vector<Event>& events);

/// Call it before each answer to an owner that holds another lock.
void note_cycles(World& world);

/// For a request that was just granted.
void check_turn(const World& world, const Acquisition& granted);

/// For one that was just told "busy", or failed.
void check_refusal(const World& world, const Acquisition& refused,
                   const std::optional<engine::Failure>& failure);

void check_loss_has_cause(const World& world, const Acquisition& lost);

}  // namespace caslock::simulation
