#pragma once

#include "base/clock.hpp"

#include <list>

namespace caslock::store {

/// Threads that wait for one thing, and get it in the order of their arrival. With a plain
/// condition variable, those that are running could overtake a waiter until its deadline.
///
/// Every call needs the same mutex, which also guards what they wait for.
class WaitQueue {
public:
    /// Returns whether the caller came first, with `ready` true, before `end`.
    template <class Predicate>
    bool wait_until(std::unique_lock<std::mutex>& lock, detail::Instant end, Predicate ready) {
        if (waiting_.empty() && ready()) return true;
        const auto place = waiting_.emplace(waiting_.end());
        const auto first = [&] { return place == waiting_.begin(); };
        const bool served =
            detail::wait_until(*place, lock, end, [&] { return first() && ready(); });
        waiting_.erase(place);
        if (ready()) notify();
        return served;
    }

    /// Call it when `ready` may have come true.
    void notify() {
        if (!waiting_.empty()) waiting_.front().notify_one();
    }

    [[nodiscard]] std::size_t size() const { return waiting_.size(); }

private:
    std::list<std::condition_variable> waiting_;
};

}  // namespace caslock::store
