#pragma once

#include "store/sql/dialect.hpp"

namespace caslock::store {

/// Follows the lock table's name.
inline constexpr std::string_view runs_suffix = "_runs";

/// The template of an Op for which is_about_runs(), with @runs for the table. Every database takes
/// it as it is, also in the plain dialect.
CASLOCK_FOR_DRIVERS Sql run_template(Op op);

}  // namespace caslock::store
