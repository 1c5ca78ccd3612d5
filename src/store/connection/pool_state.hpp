#pragma once

#include "store/connection/connection.hpp"
#include "store/connection/wait_queue.hpp"

#include <atomic>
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
    /// Whether a caller that could not connect should wait for a connection that is in use.
    [[nodiscard]] bool shares_after(Fault fault) const {
        return has_connection() && (fault == Fault::too_many_clients || !wake_ups.empty());
    }
    void put_idle(std::unique_ptr<Connection> connection) {
        connection->idle_since = detail::now();
        idle.push_back(std::move(connection));
    }
    /// The one with that wake-up lock, or else one with none, or else any. Of those the one used
    /// last, so that the others can expire.
    std::unique_ptr<Connection> take_idle(std::string_view wake_up) {
        const auto rank = [&](const auto& each) {
            return std::pair{each->wake_up == wake_up, each->wake_up.empty()};
        };
        const auto best = std::ranges::max_element(idle.rbegin(), idle.rend(), {}, rank);
        auto connection = std::move(*best);
        idle.erase(std::next(best).base());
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
    /// Until then a pool that has a connection asks for no other, since it was refused one.
    Instant grow_after;
    std::atomic<Instant> refused_at{Instant::min()};

    /// The wake-up locks that its connections should have. Any other is given up.
    std::set<std::string, std::less<>> wake_ups;

    bool paused = false;
    bool closed = false;
};

}  // namespace caslock::store
