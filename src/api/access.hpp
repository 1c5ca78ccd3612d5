#pragma once

#include "api/core.hpp"
#include "api/ownership.hpp"

namespace caslock::detail {

/// The library's way into its public classes.
struct Access {
    /// Throws `invalid` if it was moved from.
    static const std::shared_ptr<Core>& core(const Locker& locker);
    static std::shared_ptr<Core> core_if_any(const Locker& locker) { return locker.core_; }
    static const std::shared_ptr<Owner>& owner(const Locker& locker) { return locker.owner_; }
    /// For an entry that `ownership` has counted.
    static Lock make_lock(std::shared_ptr<Ownership> ownership) {
        return Lock{std::move(ownership)};
    }
    /// Throws `lost` unless the lock is held. It is a copy, since a callback may destroy the Lock.
    static std::shared_ptr<Ownership> held(const Lock& lock);
    /// Null if the lock was released, moved from or inherited. It is a copy for the same reason.
    static std::shared_ptr<Ownership> unreleased(const Lock& lock);
    /// Ends a Lock that was inherited through fork, and returns its loss. Nothing for any other.
    static std::optional<Error> disown(Lock& lock);
    /// Null if it was moved from.
    static std::shared_ptr<Ownership> ownership(const Lock& lock);
    static bool released(const Lock& lock);
    /// Null for null.
    static std::shared_ptr<const liveness::File> file(
        const std::shared_ptr<const LivenessFile>& given);
    /// Ends a Lock with no call to the database. Returns its hold if that was its last Lock.
    static engine::HoldPtr detach(Lock& lock);
};

/// The loss callbacks run here, unless another thread has come first.
void throw_if_lost(engine::Hold& hold);
/// What the destructor of a Lock does.
void release_and_wait_briefly(Lock& lock) noexcept;

}  // namespace caslock::detail
