#pragma once

#include "base/clock.hpp"

#include <list>
#include <thread>

namespace caslock::store {

/// Ends a driver's blocking call at its deadline by shutting its socket down. Nothing else bounds
/// a call to a frozen server.
class Watchdog {
    struct Entry {
        int socket;
        detail::Instant deadline;
        bool fired = false;
    };

public:
    ~Watchdog();

    class Watch {
    public:
        Watch(Watchdog& dog, int socket, detail::Instant deadline);
        Watch(const Watch&) = delete;
        ~Watch();

        [[nodiscard]] bool fired() const;

    private:
        Watchdog& dog_;
        std::list<Entry>::iterator entry_;
    };

private:
    void run();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Entry> entries_;
    detail::Instant next_look_ = detail::never;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace caslock::store
