#pragma once

#include <caslock/caslock.hpp>

#include <functional>
#include <future>

namespace caslock::test {

/// A request that waits on a thread of its own. The destructor cancels it.
class Pending {
public:
    /// Calls acquire(), or try_acquire() if `options.wait` is set.
    Pending(Locker& locker, std::string name, AcquireOptions options = {});
    Pending(Pending&&) noexcept = default;
    ~Pending() { stop_.request_stop(); }

    /// Whether the request has ended, or does within `time`.
    [[nodiscard]] bool ends_within(Duration time) const;
    /// Waits for the end, and returns or throws what the request did.
    std::optional<Lock> result();
    /// The same, for a request that must be granted.
    Lock lock() { return result().value(); }
    void cancel() { stop_.request_stop(); }

private:
    std::stop_source stop_;
    std::future<std::optional<Lock>> result_;
};

/// Runs `body(0)` to `body(count - 1)` on a thread each, starting together. Rethrows a failure.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace caslock::test
