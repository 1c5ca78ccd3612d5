#pragma once

#include "store/connection/pool.hpp"

namespace caslock::store {

/// Receives notifications on a connection of its own, which is open only while they are wanted.
/// Waiters poll too, so a failure here costs only time.
class Listener {
public:
    Listener(std::shared_ptr<const Database> database, Watchdog& watchdog, Hooks hooks,
             Duration timeout);
    Listener(const Listener&) = delete;
    ~Listener();

    /// See Store::listen().
    bool want();

private:
    void run();
    bool receive();
    bool wanted();

    Pool pool_;
    Watchdog& watchdog_;
    const Hooks hooks_;
    const Duration timeout_;

    std::mutex mutex_;
    std::condition_variable changed_;
    Instant wanted_until_;
    bool live_ = false;
    bool stopping_ = false;
    int stop_event_ = -1;
    std::thread thread_;
};

}  // namespace caslock::store
