#pragma once

#include "engine/hold.hpp"

#include <atomic>

namespace caslock::detail {

class Core;
class Owner;

/// A hold as the Locks of its owner share it: one for the grant, and one for each re-entry.
/// Thread-safe.
class Ownership {
public:
    Ownership(std::shared_ptr<Core> its_core, std::shared_ptr<Owner> its_session,
              engine::HoldPtr its_hold)
        : core{std::move(its_core)}, session{std::move(its_session)}, hold{std::move(its_hold)} {}

    const std::shared_ptr<Core> core;
    const std::shared_ptr<Owner> session;  ///< May be null.
    const engine::HoldPtr hold;
    /// See Reclaimer::offer(). It is set before any Lock has this.
    std::shared_ptr<const void> reclaimable;

    [[nodiscard]] const std::string& name() const { return hold->grant.name; }

    /// Counts one more Lock. Returns false if the last one is gone.
    bool enter() {
        auto count = entries_.load();
        while (count > 0 && !entries_.compare_exchange_weak(count, count + 1)) {
        }
        return count > 0;
    }
    /// Returns whether that was the last one.
    bool leave() { return --entries_ == 0; }
    [[nodiscard]] std::size_t entries() const { return entries_; }

private:
    std::atomic<std::size_t> entries_ = 1;
};

/// The error `lost`.
Error lost_error(std::string_view name, std::string_view why);

}  // namespace caslock::detail
