#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>

namespace caslock::runtime {

/// Runs calls in order on one thread, and ignores what they throw. Thread-safe.
class SerialQueue {
public:
    /// Calls beyond `max_backlog` are dropped.
    explicit SerialQueue(std::size_t max_backlog = std::numeric_limits<std::size_t>::max());

    /// Throws `unavailable` if there is no thread to be had.
    void start();
    /// Never blocks. Without start(), a call waits until some post() can start the thread.
    void post(std::function<void()> call);
    /// Drops later calls, and waits for the backlog, unless one of its calls is the caller.
    void close();

private:
    struct State;
    std::shared_ptr<State> state_;  // The thread shares it, since a call may destroy the queue.
};

}  // namespace caslock::runtime
