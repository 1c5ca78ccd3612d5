#pragma once

#include "base/clock.hpp"

#include <map>
#include <string>

namespace caslock::detail {

/// The waits of one Client, and the ways to end their sleep early. Thread-safe.
class Wakeups {
public:
    class Sleeper {
    public:
        Sleeper(Wakeups& all, std::string_view name, std::string_view id);
        Sleeper(const Sleeper&) = delete;
        ~Sleeper();

        /// Returns whether it was woken, and at once if that was since the last sleep.
        bool sleep_until(Instant end);
        void wake();
        /// Its place among the sleepers of its name: the lowest is woken by a release.
        void set_rank(Time rank);

    private:
        friend class Wakeups;
        void wake_locked();

        Wakeups& all_;
        std::multimap<std::string_view, Sleeper*>::iterator by_name_;
        std::string_view id_;
        Time rank_ = Time::max();
        bool woken_ = false;
        std::condition_variable signal_;
    };

    void wake_first(std::string_view name);
    /// An empty id wakes everyone.
    void wake(std::string_view id);

private:
    std::mutex mutex_;
    std::multimap<std::string_view, Sleeper*> by_name_;
    std::map<std::string_view, Sleeper*> by_id_;
};

}  // namespace caslock::detail
