#pragma once

#include "store/connection/idle_monitor.hpp"

namespace caslock::store {

inline constexpr Duration default_idle_timeout = std::chrono::seconds{60};

struct PoolOptions {
    std::size_t size;
    /// A connection to a server is closed once it has been unused for this long.
    Duration idle_timeout;
};

/// The deadline came before a connection did.
struct NoConnection : Failure {
    explicit NoConnection(const std::string& message) : Failure{Fault::unavailable, message} {
        timed_out = true;
    }
};

/// Connections, opened as needed. Ordinary callers are served in order, and leave one slot free
/// for renewals.
class Pool {
public:
    /// Takes Hooks::reopened.
    Pool(std::shared_ptr<const Database> database, PoolOptions options,
         std::function<void()> on_reopened);
    Pool(const Pool&) = delete;
    ~Pool();

    class PooledConnection {
    public:
        PooledConnection(const PooledConnection&) = delete;
        /// Gives the connection back, unless it broke or was never kept.
        ~PooledConnection();

        Connection& operator*() const { return *connection_; }
        Connection* operator->() const { return connection_.get(); }
        /// Says that a new connection has been set up, and so may be used again.
        void keep() { keep_ = true; }
        /// Whether it has a wake-up lock that was abandoned. It is closed if it comes back with
        /// that.
        [[nodiscard]] bool has_abandoned_wake_up() const;

    private:
        friend class Pool;
        PooledConnection(PoolState& pool, Call call, std::unique_ptr<Connection> connection);

        PoolState& pool_;
        Call call_;
        std::unique_ptr<Connection> connection_;
        bool keep_;
    };

    /// Throws Failure by the deadline. The connection may be one that is not yet started.
    /// It is the one with the lock `wake_up`, if that is idle.
    PooledConnection borrow(Call call, std::string_view wake_up = {});

    void note_wake_up(Connection& borrowed, std::string_view id);
    /// Returns whether an idle connection has it.
    bool abandon_wake_up(const std::string& id);

    /// Whether it was lately refused a further connection. A wait could then block its only one.
    [[nodiscard]] bool is_cramped() const {
        return state_->refused_at.load() > detail::now() - default_idle_timeout;
    }

    void close_idle();
    /// Closes the idle connections, and makes every borrow fail from now on.
    void close();

private:
    std::shared_ptr<PoolState> state_;
    IdleMonitor monitor_;
};

}  // namespace caslock::store
