#include "store/connection/idle_monitor.hpp"

#include "base/thread.hpp"

#include <utility>

namespace caslock::store {

constexpr Duration file_check_interval = std::chrono::milliseconds{250};

bool IdleMonitor::start() {
    if (pool_.closed) return false;
    if (!thread_.joinable() && pool_.poller.open()) {
        const auto run = [this] { pool_.database->embedded() ? watch_file() : watch_server(); };
        detail::ignoring_errors([&] { thread_ = detail::start_thread(run); });
    }
    return thread_.joinable();
}

void IdleMonitor::join() {
    if (thread_.joinable()) {
        pool_.poller.interrupt();
        thread_.join();
    }
    pool_.poller.close();
}

Instant IdleMonitor::expiry_of(const Connection& connection) const {
    const auto expiry = connection.idle_since + idle_timeout_;
    return pool_.listener.uses(connection) ? std::max(expiry, pool_.listener.wanted_until())
                                           : expiry;
}

// A connection to a deleted log keeps new ones out, and holds in a deleted file keep nobody out.
void IdleMonitor::watch_file() {
    for (std::unique_lock lock{pool_.mutex}; !pool_.closed; lock.lock()) {
        // Under the mutex, since a fork must wait until a file is closed.
        if (std::ranges::any_of(pool_.idle, &Connection::stale)) close_all(pool_.take_all_idle());
        const bool emptied = std::exchange(pool_.emptied, false);
        lock.unlock();
        if (emptied) detail::ignoring_errors(pool_.on_reopened);
        pool_.poller.wait_until(detail::now() + file_check_interval);
    }
}

void IdleMonitor::watch_server() {
    for (std::unique_lock lock{pool_.mutex}; !pool_.closed; lock.lock()) {
        const auto now = detail::now();
        // A connection that comes back later expires later, so nobody need tell this thread.
        auto next_check = now + idle_timeout_;
        Connections closing;
        for (auto index = pool_.idle.size(); index-- > 0;) {
            auto& connection = *pool_.idle[index];
            // It stays among the idle ones meanwhile, or a caller would open another.
            pool_.listener.collect(connection);
            if (const auto expiry = expiry_of(connection); expiry > now && !connection.broken()) {
                next_check = std::min(next_check, expiry);
            } else {
                closing.push_back(pool_.take_idle(index));
                pool_.listener.forget(connection);
            }
        }
        pool_.listener.unlock_and_deliver(lock);
        close_all(std::move(closing));
        pool_.poller.wait_until(next_check);
    }
}

}  // namespace caslock::store
