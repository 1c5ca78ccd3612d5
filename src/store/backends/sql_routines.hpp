// Installs the lease routines on a server, and tells whether they are current.
#pragma once

#include "store/connection/executor.hpp"

namespace caslock::store {

/// See Store::change_routines().
void change_routines(Executor& executor, RoutinesChange change, Call call);
/// Adds to Store::examine().
void examine_routines(Executor& executor, Examination& found, Call call);

}  // namespace caslock::store
