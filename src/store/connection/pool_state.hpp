#pragma once

#include "store/connection/connection.hpp"
#include "store/connection/wait_queue.hpp"

#include <set>
#include <utility>

namespace caslock::store {

/// What the parts of a Pool share. Threads that are still connecting may keep it after the pool has
/// ended. `mutex` guards all that is not const.
struct PoolState {
    PoolState(std::shared_ptr<const Database> target, std::size_t slots)
        : database{std::move(target)}, size{slots} {}

    void notify() {
        changed.notify_all();
        slot_queue.notify();
    }

    [[nodiscard]] bool has_connection() const { return in_use > 0 || !idle.empty(); }
    void put_idle(std::unique_ptr<Connection> connection) {
        connection->idle_since = detail::now();
        idle.push_back(std::move(connection));
    }
    /// The one used last, so that the others can expire.
    std::unique_ptr<Connection> take_idle() {
        auto connection = std::move(idle.back());
        idle.pop_back();
        return connection;
    }
    Connections take_all_idle() {
        emptied = true;
        return std::exchange(idle, {});
    }

    const std::shared_ptr<const Database> database;
    const std::size_t size;
    std::mutex mutex;
    std::condition_variable changed;

    // A caller takes a slot first, and then waits for a connection.
    WaitQueue slot_queue;
    std::size_t slots_taken = 0;
    std::size_t ordinary_slots = 0;
    /// The priorities of the callers that wait for a connection, in the order in which they get
    /// one.
    std::list<Priority> connection_queue;

    Connections idle;
    std::size_t in_use = 0;
    /// Set by take_all_idle(). The next connection to a file may find another file.
    bool emptied = false;
    /// When each connect attempt that is under way is overdue.
    std::multiset<Instant> attempts;
    /// After Fault::too_many_clients, a pool that has a connection asks for no other before then.
    Instant grow_after;

    bool paused = false;
    bool closed = false;
};

}  // namespace caslock::store
