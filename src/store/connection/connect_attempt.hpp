#pragma once

#include "store/connection/pool_state.hpp"

namespace caslock::store {

/// Opens one connection for a pool. A driver's connect cannot be interrupted, so it gets a thread
/// that need not be waited for. Everything here needs the pool's mutex.
struct ConnectAttempt {
    /// Whether the pool has room for another.
    static bool may_start(const PoolState& pool);
    /// The new connection joins the idle ones. Throws Error `unavailable` if no thread can start.
    static std::shared_ptr<const ConnectAttempt> start(const std::shared_ptr<PoolState>& pool,
                                                       Instant deadline);

    bool over = false;
    std::optional<Fault> fault{};
    std::string message{};
};

}  // namespace caslock::store
