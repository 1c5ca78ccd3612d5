#pragma once

#include "base/clock.hpp"

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <thread>

namespace caslock::store {

/// Asks a server, over another connection, to end a session's statement. It may block and throw,
/// and may shut down the session's socket.
using Cancel = std::function<void(int socket)>;

/// Ends a driver's blocking call at its deadline by shutting its socket down. Nothing else bounds
/// a call to a frozen server. A server that waits for a lock or a standby does not notice that, so
/// shortly before the deadline the statement is also cancelled.
class Watchdog {
    struct Entry {
        int socket;
        const Cancel& cancel;
        detail::Instant cancel_at;
        detail::Instant deadline;
        bool cancelled = false;
        bool fired = false;
    };

public:
    /// Gives the cancels that are under way a moment to arrive.
    ~Watchdog();

    class Watch {
    public:
        /// `cancel` may be empty, and must outlive this unchanged. Throws Error `unavailable`.
        Watch(Watchdog& watchdog, int socket, const Cancel& cancel, detail::Instant deadline);
        Watch(const Watch&) = delete;
        ~Watch() { finish(); }

        /// Ends the watch. Returns whether the call was cancelled or aborted; its connection is
        /// then not to be used again.
        bool finish();

    private:
        Watchdog& watchdog_;
        std::optional<std::list<Entry>::iterator> entry_;
        bool interrupted_ = false;
    };

private:
    struct Cancels {
        std::mutex mutex;
        std::condition_variable changed;
        std::size_t under_way = 0;
    };

    void run();
    void start_cancel(const Entry& entry);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::list<Entry> entries_;
    detail::Instant next_check_ = detail::never;
    bool stopping_ = false;
    // Their threads share it, since one that hangs outlives the watchdog.
    const std::shared_ptr<Cancels> cancels_ = std::make_shared<Cancels>();
    std::thread thread_;
};

}  // namespace caslock::store
