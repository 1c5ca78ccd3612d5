#pragma once

#include "base/clock.hpp"

#include <semaphore.h>

#include <cerrno>
#include <optional>

namespace caslock::runtime {

/// Hands one value to a thread that waits for it. That thread may destroy this once it has it.
///
/// A condition variable would have to be notified under its mutex for that, which costs the woken
/// thread a second sleep.
template <class Value>
class Completion {
public:
    Completion() { sem_init(&is_set_, 0, 0); }
    Completion(const Completion&) = delete;
    ~Completion() { sem_destroy(&is_set_); }

    void set(Value value) {
        value_.emplace(std::move(value));
        sem_post(&is_set_);
    }

    [[nodiscard]] Value get() {
        while (sem_wait(&is_set_) != 0) {
        }
        return std::move(value_).value();
    }

    /// In place of get(). Returns whether it was set in time.
    bool wait_for(Duration time) {
        const auto end =
            std::chrono::nanoseconds{(std::chrono::steady_clock::now() + time).time_since_epoch()}
                .count();
        const timespec limit{end / std::nano::den, end % std::nano::den};
        while (sem_clockwait(&is_set_, CLOCK_MONOTONIC, &limit) != 0) {
            if (errno != EINTR) return false;
        }
        return true;
    }

private:
    sem_t is_set_{};
    std::optional<Value> value_;
};

}  // namespace caslock::runtime
