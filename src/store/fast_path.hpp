#pragma once

#include "store/connection.hpp"

namespace caslock::store {

/// Store::apply() on one connection: one statement if all goes well, then a read of the rows that
/// it passed over, then for an acquire an insert of those that are missing.
std::vector<Outcome> run_fast_path(Connection& connection, Fast what, std::span<const Step> steps,
                                   Instant deadline);

/// Runs a statement that writes. Losing to another transaction counts as no row written.
Result try_write(Connection& connection, Query query, const Parameters& parameters,
                 Instant deadline, const OnRow& on_row = {});

std::optional<Token> run_take_turn(Connection& connection, const Step& step, Instant deadline);

}  // namespace caslock::store
