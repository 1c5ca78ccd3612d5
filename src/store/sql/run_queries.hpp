#pragma once

#include "store/sql/dialect.hpp"

namespace caslock::store {

/// Follows the lock table's name.
inline constexpr std::string_view runs_suffix = "_runs";

/// How to find the names in the table. Only MySQL and MariaDB skip from one to the next by
/// themselves; for DISTINCT the others read every run.
enum class NameWalk { distinct, recursive };

/// The template of an Op for which is_about_runs(), with @runs for the table. With
/// NameWalk::distinct every database takes it as it is, also in the plain dialect.
CASLOCK_FOR_DRIVERS Sql run_template(Op op, NameWalk walk = NameWalk::distinct);

/// The column that the Op needs, if a table of release 1.1 lacks it; or else nothing.
std::string_view newer_column(Op op);

}  // namespace caslock::store
