// Asks a server which capabilities it lacks. A server that has them all is never asked.
#pragma once

#include "store/connection/connection.hpp"

namespace caslock::store {

struct Lacks {
    /// Each of these makes the server reject the statement.
    Capabilities proven{};
    /// If none does, the statement failed only on a real row, and this is the likeliest cause.
    std::optional<Capability> suspect{};
};

/// For a statement that the server has rejected as unsupported. It sends that again, with values
/// that match no row, in its simplest form and then with one capability after another.
Lacks probe(Connection& connection, Query query, Parameters parameters, Instant deadline);

}  // namespace caslock::store
