// The edit that carries out a plan.
#pragma once

#include "engine/plan.hpp"

namespace caslock::engine {

/// A plan that is made with no reading. It takes the row to be as it usually is, and its edit
/// misses if not. No other client's write can defeat it.
enum class Guess { none, acquire, turn, renew, release, reserve };

/// The guess that does all that is pending; none if that needs a reading. `cached` may be null.
Guess guess(const Pending& pending, const CachedRow* cached, const Context& context, Instant now);
/// Whether Guess::acquire would do if nothing else were pending.
bool may_guess(const Request& request, const Context& context);
/// Whether all that is pending is one queued waiter, which Guess::turn could serve.
bool may_guess_turn(const Pending& pending, const Context& context);
Plan plan_for(Guess guess, const Pending& pending, Instant now);

/// The edit that makes the plan's one change whatever the version is; nothing if the plan has
/// several, or no edit applies to the row that was `seen`. That is null for a guess.
///
/// A crowd of processes that swap would mostly conflict.
std::optional<rules::Change> edit_for(const Plan& plan, const store::Snapshot* seen,
                                      const Context& context);

/// Writes the plan's whole row, if that still has the version that was `seen`.
rules::Change swap_for(const Plan& plan, const store::Snapshot& seen);

}  // namespace caslock::engine
