#pragma once

#include "store/backends/postgresql/url.hpp"

namespace soci {
class session;
}

namespace caslock::store::postgresql {

/// Opens `sql`, or throws a Failure that says whether to try again.
void log_in(soci::session& sql, const Target& target);

}  // namespace caslock::store::postgresql
