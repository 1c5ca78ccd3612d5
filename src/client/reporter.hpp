#pragma once

#include <caslock/options.hpp>

#include <memory>

namespace caslock::detail {

/// Calls the user's logger and observer on a thread of its own. Thread-safe, and never blocks.
class Reporter {
public:
    Reporter(Logger logger, Observer observer);

    /// Also tells the logger.
    void event(EventKind kind, std::string_view name, Token token, Duration duration,
               std::string_view detail = {});
    void log(LogLevel level, std::string message);

    /// Delivers the backlog, and drops whatever comes later.
    void close();

private:
    struct Mailbox;
    std::shared_ptr<Mailbox> mailbox_;  // Null if nobody listens.
};

}  // namespace caslock::detail
