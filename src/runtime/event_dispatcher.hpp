#pragma once

#include "runtime/serial_queue.hpp"

#include <caslock/options.hpp>

namespace caslock::runtime {

/// Calls the user's logger and observer on a thread of its own. Thread-safe, and never blocks.
class EventDispatcher {
public:
    explicit EventDispatcher(const ClientOptions& options);

    [[nodiscard]] bool has_listeners() const { return listeners_ != nullptr; }
    /// Also tells the logger.
    void dispatch(Event event);
    void log(LogLevel level, std::string message);

    /// Delivers the backlog, and drops whatever comes later.
    void close() { queue_.close(); }

private:
    struct Listeners {
        Logger logger;
        Observer observer;
    };

    [[nodiscard]] bool logs(LogLevel level) const;

    std::shared_ptr<const std::atomic<LogLevel>> log_level_;
    std::shared_ptr<const Listeners> listeners_;  // Shared, since one may destroy its own Client.
    SerialQueue queue_;
};

}  // namespace caslock::runtime
