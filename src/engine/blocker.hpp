#pragma once

#include "rules/queue.hpp"
#include "store/lock_store.hpp"

namespace caslock::engine {

/// Whom a waiter is told that it waits for.
struct Blocker {
    std::string owner{};  ///< Empty if nobody is in the way.
    Token token{};
    Duration age{};
};

/// Takes a row that rules::drop_expired() has seen.
inline Blocker blocker_of(const store::Snapshot& seen) {
    const auto* claim = rules::find_blocker(seen.row, seen.now);
    const auto* grant = claim != nullptr ? rules::find_grant(seen.row, claim->id) : nullptr;
    if (grant != nullptr) return {grant->owner, grant->token, seen.now - grant->since};
    if (const auto* session = seen.gate_closed_by()) {
        return {session->owner(), 0, std::max(seen.now - session->since, Duration{})};
    }
    return claim != nullptr ? Blocker{claim->owner, 0, seen.now - claim->since} : Blocker{};
}

}  // namespace caslock::engine
