#pragma once

#include <memory>
#include <stop_token>

namespace caslock::runtime {

/// Stops tokens, and so runs users' callbacks, on threads that do nothing else. One that blocks
/// delays no other, and many that do not block share a few threads. Thread-safe.
class LossCallbackRunner {
public:
    LossCallbackRunner();

    /// Keeps one thread from now until close(), since none may be left when a lock is lost. Throws
    /// `unavailable`.
    void start();
    void request_stop(std::stop_source source);
    /// Lets the threads end when their callbacks have run.
    void close();

private:
    struct Queue;
    std::shared_ptr<Queue> queue_;  // The threads share it, since a callback may end the Client.
};

}  // namespace caslock::runtime
