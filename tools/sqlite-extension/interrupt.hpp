#pragma once

#include "host.hpp"

#include <caslock/user_locks.hpp>

#include <functional>

namespace caslock::sql {

/// Starts a request that does not block.
using Wait = std::function<void(std::stop_token cancel, Callback<UserLocks::Answer> callback)>;

/// Waits for its answer, and cancels it when the host interrupts `db` or this thread
/// handles a SIGINT. Call it from an SQL function of `db`. It changes no signal handler.
UserLocks::Answer run_interruptibly(sqlite3* db, const Wait& wait);

}  // namespace caslock::sql
