// One request for one lock, between the public API and the engine.
#pragma once

#include "api/access.hpp"

namespace caslock::detail {

/// Who asks, and how.
struct Requester {
    std::shared_ptr<Core> core;
    std::shared_ptr<Owner> session;  ///< If null, each request has an owner of its own.
    AcquireOptions options;          ///< They have been checked.
    Instant wait_end;
    /// Whether the calling thread has nothing else to do until the answer comes.
    bool blocks = false;
};

// All of these need a CallGuard until they have answered. They answer once for a name, on any
// thread, and perhaps before they return. The answer must not block.

/// Re-enters a lock that the session holds. A Lock that it gives must be moved on, not destroyed.
void request_lock(const Requester& requester, std::string_view name,
                  Callback<std::optional<Lock>> answer);

enum class Together {
    each,         ///< Those that are free are granted.
    all_or_none,  ///< See Engine::acquire_together().
};
/// Takes the index of a name, and may be called on several threads at once.
using OnTried = std::function<void(std::size_t, Result<std::optional<Lock>>)>;

/// One attempt at each name, with no wait and no report of a busy lock. They share statements.
void try_locks_together(const Requester& requester, std::span<const std::string_view> names,
                        Together how, const OnTried& answer);

/// For a hold that outlives this process.
void request_detached(const Requester& requester, std::string_view name, engine::OnAnswer answer);

}  // namespace caslock::detail
