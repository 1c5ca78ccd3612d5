#pragma once

#include "base/clock.hpp"

namespace caslock::store {

/// Lets one thread wait for sockets that other threads add and remove without waking it.
class Poller {
public:
    Poller() = default;
    Poller(const Poller&) = delete;
    ~Poller() { close(); }

    /// Returns false if the process has no descriptor to spare.
    bool open();
    void close();

    void add(int socket) const;
    void remove(int socket) const;

    /// Returns when a socket is readable, after interrupt(), or at `end`.
    void wait_until(detail::Instant end) const;
    void interrupt() const;

private:
    int epoll_ = -1;
    int event_ = -1;
};

}  // namespace caslock::store
