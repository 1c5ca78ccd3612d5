#pragma once

#include "host.hpp"

#include <caslock/user_locks.hpp>

#include <functional>

namespace caslock::sql {

using Wait = std::function<UserLocks::Answer(std::stop_token cancel)>;

/// Runs `wait` on another thread, and cancels it when the host interrupts `db` or this thread
/// handles a SIGINT. Call it from an SQL function of `db`. It changes no signal handler.
UserLocks::Answer run_interruptibly(sqlite3* db, const Wait& wait);

}  // namespace caslock::sql
