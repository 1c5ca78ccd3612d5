#pragma once

#include "simulation/clock.hpp"

#include <functional>
#include <map>

namespace caslock::simulation {

using Action = std::function<void()>;

/// The true time, and what is to happen. Actions of one instant run in the order they were added.
class Scheduler {
public:
    [[nodiscard]] TrueTime now() const { return now_; }

    void at(TrueTime time, Action action) {
        actions_.emplace(std::max(time, now_), std::move(action));
    }
    void after(Duration delay, Action action) { at(now_ + delay, std::move(action)); }

    /// Runs the next action. If there is none by `limit`, moves on to then and returns false.
    bool step(TrueTime limit) {
        if (actions_.empty() || actions_.begin()->first > limit) {
            now_ = std::max(now_, limit);
            return false;
        }
        const auto next = actions_.extract(actions_.begin());
        now_ = next.key();
        next.mapped()();
        return true;
    }

private:
    TrueTime now_{};
    std::multimap<TrueTime, Action> actions_;
};

}  // namespace caslock::simulation
