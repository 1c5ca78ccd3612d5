// Revoking and reaping. See rules/acquire.hpp for how a rule is applied.
#pragma once

#include "rules/row.hpp"

#include <span>

namespace caslock::rules {

enum class Force {
    at_lease_end,  ///< The expiry stays, so nobody overlaps with the holder.
    now,
};

/// Revokes the active grants with these tokens, and returns them as they are then. An empty
/// reason keeps the one that an earlier revocation gave.
std::vector<Grant> revoke(Row& row, Time now, std::span<const Token> tokens,
                          std::string_view reason, Force force);

struct Reaping {
    std::vector<Grant> freed;
    std::vector<Grant> revoked;
};

/// Frees what has expired, and revokes holds older than `held_longer`. Returns them as they were.
Reaping reap(Row& row, Time now, Duration held_longer);

}  // namespace caslock::rules
