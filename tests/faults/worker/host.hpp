// Faults of a worker's host, which need no privilege and touch no other process.
#pragma once

#include <caslock/types.hpp>

#include <atomic>

namespace caslock::faults {

/// Sets this process's wall clock off by whatever `offset` holds, also for the drivers and SQLite.
/// Call it before starting threads, and keep `offset` until the process ends.
void skew_wall_clock(const std::atomic<Duration>& offset);

/// While `full` is true, each write of SQLite's in this process fails with ENOSPC.
void fill_disk_while(const std::atomic<bool>& full);

}  // namespace caslock::faults
