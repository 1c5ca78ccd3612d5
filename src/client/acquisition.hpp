#pragma once

#include "client/core.hpp"

namespace caslock::detail {

using rules::detached_mark;

struct Ask {
    std::string_view name;
    std::string_view owner;
    const AcquireOptions& options;
    Instant wait_end;
    bool holds_others = false;
    bool detached = false;
};

struct Granted {
    std::string id;
    Token token;
    Instant asked_at;  ///< The lease counts from here, and at least half of it is left.
};

/// One request for one name, from its first statement to its grant, or to nothing if the lock is
/// still busy at the end of the wait. Unless it is granted it leaves nothing in the row, as far as
/// the database lets it. Call it during a Core::Visit, with checked options.
std::optional<Granted> acquire(Core& core, const Ask& ask);

}  // namespace caslock::detail
