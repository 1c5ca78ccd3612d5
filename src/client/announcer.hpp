#pragma once

#include <memory>
#include <stop_token>

namespace caslock::detail {

/// Stops tokens, and so runs users' callbacks, on short-lived threads. One that blocks delays no
/// other, and many that do not block share a few threads. Thread-safe.
class Announcer {
public:
    Announcer();

    /// With no thread to be had it runs them here, since a holder must hear of its loss.
    void stop(std::stop_source source);

private:
    struct Queue;
    std::shared_ptr<Queue> queue_;  // The threads share it, since a callback may end the Client.
};

}  // namespace caslock::detail
