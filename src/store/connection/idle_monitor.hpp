#pragma once

#include "store/connection/pool_state.hpp"

#include <thread>

namespace caslock::store {

/// The thread that closes the idle connections of a pool: to a server those that stay unused, and
/// to a file those whose file was deleted. Statements never wake it.
class IdleMonitor {
public:
    IdleMonitor(PoolState& pool, Duration idle_timeout, std::function<void()> on_reopened)
        : pool_{pool}, idle_timeout_{idle_timeout}, on_reopened_{std::move(on_reopened)} {}

    /// Starts the thread, unless it runs or the system has none to give. Needs the pool's mutex.
    void start();
    /// Call it without the mutex, once the pool is closed.
    void join();

private:
    using Guard = std::unique_lock<std::mutex>;

    /// Each returns the time until the next check.
    Duration check_server(Guard& lock);
    Duration check_file(Guard& lock);

    PoolState& pool_;
    const Duration idle_timeout_;
    const std::function<void()> on_reopened_;
    std::condition_variable closed_;
    std::thread thread_;
};

}  // namespace caslock::store
