#pragma once

#include "store/backends/name_predictor.hpp"
#include "store/connection/executor.hpp"

namespace caslock::store {

/// Store::apply(): one statement if all goes well, then a read of the rows that it passed over,
/// then for an acquire an insert of those that are missing. Names that `predictor` takes for
/// new get that insert first. Without batches, each name has its own statements.
std::vector<Outcome> run_fast_path(Executor& executor, NamePredictor& predictor, Fast what,
                                   std::span<const Step> steps, Call call);

/// Store::read().
std::vector<Snapshot> read_rows(Executor& executor, std::span<const std::string_view> names,
                                Access access, Call call);

std::optional<Token> run_take_turn(Executor& executor, const Step& step, Call call);

}  // namespace caslock::store
