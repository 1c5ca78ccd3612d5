// The statement that carries out a plan.
#pragma once

#include "engine/plan.hpp"
#include "engine/statement.hpp"

namespace caslock::engine {

/// Writes the whole row if it still has the version that was `seen`.
store::Swap compare_and_swap(const Plan& plan, const store::Snapshot& seen, const Context& context);

/// Whether a write of this row has just missed.
enum class Contention { none, seen };

/// If the plan changes one claim among those of other clients: a statement that edits that claim
/// whatever the version is. A crowd of processes that compare and swap would mostly conflict.
std::optional<Command> edit_one_claim(const Plan& plan, const store::Snapshot& seen,
                                      Contention contention, const Context& context);

}  // namespace caslock::engine
