#pragma once

#include "store/connection/pool_state.hpp"

#include <thread>

namespace caslock::store {

/// The thread that looks after the idle connections of a pool. On a server it closes those that
/// stay unused, and receives notifications. On a file it closes those whose file was deleted.
/// Statements never wake it.
class IdleMonitor {
public:
    IdleMonitor(PoolState& pool, Duration idle_timeout)
        : pool_{pool}, idle_timeout_{idle_timeout} {}

    /// Starts the thread if need be, and returns whether it runs. Needs the pool's mutex.
    bool start();
    /// Call it without the mutex, once the pool is closed.
    void join();

private:
    void watch_server();
    void watch_file();
    [[nodiscard]] Instant expiry_of(const Connection& connection) const;

    PoolState& pool_;
    const Duration idle_timeout_;
    std::thread thread_;
};

}  // namespace caslock::store
