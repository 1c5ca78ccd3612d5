// What callers asked for and were told. The checks judge a run by this.
#pragma once

#include "engine/operations.hpp"
#include "simulation/clock.hpp"

#include <deque>

namespace caslock::simulation {

struct Acquisition;

/// What the checks need to know of a client.
struct Process {
    std::string tag{};
    DriftingClock clock{};
    TrueTime paused_until{};  ///< The end of its latest pause.
    bool crashed = false;
    bool closed = false;
    std::vector<Acquisition*> holds{};  ///< Those that it has not let go of. None is detached.
};

/// A request or a task.
struct Call {
    Process* process{};
    std::string what{};
    TrueTime began{};
    TrueTime wait_end{};  ///< `began` for a task.
    TrueTime cancelled = forever;
    TrueTime answered = forever;

    [[nodiscard]] bool pending() const { return answered == forever && !process->crashed; }
};

/// A request, and the hold that it led to.
struct Acquisition {
    Call* call{};
    engine::Request request{};
    const Acquisition* outer{};         ///< What its owner holds while it waits.
    TrueTime arrived = forever;         ///< In the queue.
    TrueTime last_in_cycle = -forever;  ///< Of owners that wait for each other.

    engine::HoldPtr hold{};
    Instant deadline{};  ///< As last seen before it was let go of.
    bool told_lost = false;
    TrueTime let_go = forever;    ///< When its release began.
    TrueTime released = forever;  ///< When that was confirmed.
    /// By a minimum hold or keep_for, it keeps others out at least and at most until then.
    TrueTime kept_at_least{};
    TrueTime kept_at_most{};

    [[nodiscard]] Process& process() const { return *call->process; }
    [[nodiscard]] const std::string& id() const { return request.grant.id; }
    [[nodiscard]] bool exclusive() const { return request.grant.mode == Mode::exclusive; }
    /// How many may hold the lock while it does, with itself.
    [[nodiscard]] std::size_t capacity() const {
        if (exclusive()) return 1;
        return request.grant.limit == 0 ? max_shared_holders : request.grant.limit;
    }
    [[nodiscard]] bool conflicts_with(const Acquisition& other) const {
        return capacity() == 1 || other.capacity() == 1;
    }
    [[nodiscard]] TrueTime lease_end() const { return process().clock.reaches(deadline); }
    [[nodiscard]] TrueTime grace_start() const {
        return process().clock.reaches(deadline - request.grace);
    }
};

struct Watcher {
    Process* process{};
    std::string name{};
    std::uint64_t id{};
    bool active = true;
    std::optional<std::vector<Holder>> told{};  ///< Nothing at first, and after a failure.
};

struct History {
    std::deque<Call> calls;
    std::deque<Acquisition> acquisitions;
    std::deque<Watcher> watchers;

    /// The other requests for the same name.
    [[nodiscard]] std::vector<const Acquisition*> rivals_of(const Acquisition& one) const {
        std::vector<const Acquisition*> rivals;
        rivals.reserve(acquisitions.size());
        for (const auto& other : acquisitions) {
            if (&other != &one && other.request.name == one.request.name) rivals.push_back(&other);
        }
        return rivals;
    }
};

}  // namespace caslock::simulation
