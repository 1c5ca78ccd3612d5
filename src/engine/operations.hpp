// What callers ask of the engine, and what it answers.
#pragma once

#include "engine/hold.hpp"
#include "rules/acquire.hpp"

#include <caslock/async.hpp>

namespace caslock::engine {

/// An Error as a value, which threads can share.
struct Failure {
    ErrorKind kind{};
    std::string message{};
    bool in_doubt{};  ///< See store::InDoubt.

    [[nodiscard]] Error to_error() const { return {kind, message}; }
};

/// For one lock.
struct Request {
    std::string name{};
    rules::Request grant{};
    Instant wait_end{};
    Backoff backoff{};
    bool queue = true;
    std::optional<BreakAfter> break_after{};
    Duration max_hold = forever;
    Duration grace{};
    std::optional<Duration> outage_limit{};  ///< By default, the client's.
    Renewal renewal{};
    bool holds_others{};  ///< Its owner holds other locks, so its wait can be part of a deadlock.
    bool reports_busy = true;
    bool all_or_none{};  ///< See Engine::acquire_together().

    /// Whether it asks for nothing that only a swap can write.
    [[nodiscard]] bool takes_one_edit() const {
        return !grant.detached && grant.min_hold <= grant.lease;
    }
};

/// With neither member, the lock is busy. A hold has at least half of its usable lease left.
struct Answer {
    HoldPtr hold{};
    std::optional<Failure> failure{};
};

/// What the caller of a release or a keep_for does while a transaction keeps the row locked.
enum class IfFenced { wait, go_on };

/// Each of these is called exactly once.
using OnAnswer = std::function<void(Answer)>;
using OnDone = std::function<void(std::optional<Failure>)>;

/// Any other change to a row. It is applied to each new reading until its result is written, and
/// must not throw. `in_doubt` says that an earlier result may have been written.
using Rule = std::function<void(rules::Row& row, Time now, bool in_doubt)>;

/// Is told of the holders of a lock, and of the failures that keep them unknown.
using OnHolders = std::function<void(std::vector<Holder>, std::optional<Failure>)>;

}  // namespace caslock::engine
