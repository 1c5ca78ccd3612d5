#pragma once

#include "store/connection/connection.hpp"

namespace caslock::store {

/// Chooses the one connection of a pool that receives notifications, and collects them. Waiters
/// poll too, so a failure here costs only time. Every call needs the pool's mutex.
class Listener {
public:
    explicit Listener(Hooks hooks) : hooks_{std::move(hooks)} {}

    /// See Store::listen().
    bool want();
    /// For a caller that closes connections on purpose: it wants no notifications, and no wake-up.
    void stop(const Connections& closing);
    [[nodiscard]] Instant wanted_until() const { return wanted_until_; }

    [[nodiscard]] bool uses(const Connection& connection) const {
        return &connection == connection_;
    }
    /// Whether this connection should send LISTEN or UNLISTEN before its next statement.
    [[nodiscard]] bool needs_update(const Connection& connection) const;
    /// Sends that, and releases `lock` meanwhile. Returns false if the server has no LISTEN. After
    /// any other failure, the connection is aborted.
    bool update(Connection& connection, Instant deadline, std::unique_lock<std::mutex>& lock);

    /// Takes what has arrived on a connection, without blocking. It aborts one that was closed.
    void collect(Connection& connection);
    /// Must be called before any other close of a connection.
    void forget(const Connection& connection);
    /// Releases `lock`, and then calls Hooks::wake for what was collected or may have been missed.
    void unlock_and_deliver(std::unique_lock<std::mutex>& lock);

private:
    const Hooks hooks_;
    const Connection* connection_ = nullptr;
    bool confirmed_ = false;  // Its LISTEN has been answered.
    Instant wanted_until_;
    Instant retry_at_;
    std::vector<std::string> to_wake_;
};

}  // namespace caslock::store
