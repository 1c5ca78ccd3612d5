#pragma once

#include "client/hold.hpp"

#include <functional>
#include <map>
#include <thread>
#include <vector>

namespace caslock::detail {

using Holds = std::vector<std::shared_ptr<Hold>>;

/// One thread that hands holds to a handler when they are due. A hold is in it once at most.
class Schedule {
public:
    Schedule(Instant Hold::*slot, std::function<void(const Holds&)> handler)
        : slot_{slot}, handler_{std::move(handler)} {}
    ~Schedule() { stop(); }

    /// Does nothing for `never`, or for a hold that has ended.
    void add(const std::shared_ptr<Hold>& hold, Instant due);
    void remove(Hold& hold);

    /// All that are in it, or with the handler.
    [[nodiscard]] Holds holds();
    /// Of those that are in it; `max_duration` if there are none.
    [[nodiscard]] Duration shortest_lease();

    /// Ends the thread, and forgets the holds.
    void stop();

private:
    using Key = std::pair<Instant, const Hold*>;

    void run();
    std::shared_ptr<Hold> take(const Key& key);

    Instant Hold::*const slot_;
    const std::function<void(const Holds&)> handler_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::map<Key, std::shared_ptr<Hold>> due_;
    std::map<Duration, std::size_t> leases_;
    Holds handling_;
    Instant next_look_ = never;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace caslock::detail
