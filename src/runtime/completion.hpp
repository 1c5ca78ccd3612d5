#pragma once

#include "base/clock.hpp"

#include <optional>

namespace caslock::runtime {

/// Hands one value to a thread that waits for it. That thread may destroy this once it has it.
template <class Value>
class Completion {
public:
    void set(Value value) {
        const std::scoped_lock lock{mutex_};
        value_.emplace(std::move(value));
        is_set_.notify_one();
    }

    [[nodiscard]] Value get() {
        std::unique_lock lock{mutex_};
        is_set_.wait(lock, [&] { return value_.has_value(); });
        return std::move(value_).value();
    }

    /// Returns whether it was set by `end`.
    bool wait_until(detail::Instant end) {
        std::unique_lock lock{mutex_};
        return detail::wait_until(is_set_, lock, end, [&] { return value_.has_value(); });
    }

private:
    std::mutex mutex_;
    std::condition_variable is_set_;
    std::optional<Value> value_;
};

}  // namespace caslock::runtime
