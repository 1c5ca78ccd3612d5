#pragma once

#include "store/connection/connection.hpp"
#include "store/connection/wait_queue.hpp"

#include <set>

namespace caslock::store {

using Connections = std::vector<std::unique_ptr<Connection>>;

inline void close_all(Connections&& connections) {
    for (const auto& connection : connections) connection->close();
    connections.clear();
}

/// What the parts of a Pool share. Threads that are still connecting may keep it after the pool has
/// ended. `mutex` guards all that is not const.
struct PoolState {
    PoolState(std::shared_ptr<const Database> target, std::size_t slots)
        : database{std::move(target)}, size{slots} {}

    void notify() {
        changed.notify_all();
        slot_queue.notify();
    }

    const std::shared_ptr<const Database> database;
    const std::size_t size;
    std::mutex mutex;
    std::condition_variable changed;

    // A caller takes a slot first, and then waits for a connection.
    WaitQueue slot_queue;
    std::size_t slots_taken = 0;
    std::size_t ordinary_slots = 0;

    Connections idle;
    std::size_t in_use = 0;
    /// When each connect attempt that is under way is overdue.
    std::multiset<Instant> attempts;

    bool paused = false;
    bool closed = false;
};

}  // namespace caslock::store
