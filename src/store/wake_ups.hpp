// How a waiter hears that the one ahead of it is done.
#pragma once

#include "base/clock.hpp"

#include <string>

namespace caslock::store {

struct Call;

/// A *wake-up lock* is named after a claim's id. Its client keeps it until the claim has left the
/// row, and the next waiter blocks on it. It is only a hint: it may be missing, or be given up too
/// early or too late, and then only time is lost. Thread-safe.
class WakeUps {
public:
    struct Wait {
        std::string own;  ///< Taken first, if this client does not have it.
        std::string ahead;
        Duration limit;
    };

    virtual ~WakeUps() = default;

    /// Returns as soon as nobody has the lock `ahead`, or at the limit. Throws Error.
    virtual void wait(const Wait& wait, const Call& call) = 0;
    /// After a write with WakeUp::take has landed.
    virtual void take(const std::string& id) = 0;
    /// Does nothing unless this client has it.
    virtual void give_up(const std::string& id, const Call& call) noexcept = 0;
    /// Ends every wait, now and from now on.
    virtual void interrupt() = 0;
};

/// What a write has to do with a wake-up lock. A server does that within the statement if it can.
enum class WakeUp {
    none,
    take,
    give_up,
    woken,  ///< It may wait for the row, which that release or a newcomer may have locked.
};

}  // namespace caslock::store
