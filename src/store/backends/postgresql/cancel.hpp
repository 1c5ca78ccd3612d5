// The two ways to end a statement that outlasts its call.
#pragma once

#include "store/connection/watchdog.hpp"

#include <libpq-fe.h>

#include <string>

namespace caslock::store::postgresql {

/// For a server. Many versions of PgBouncer can crash on such a request.
Cancel cancel_by_request(PGconn* handle);

/// For a pooler: logs in again, and cancels the statement that begins with `mark`.
Cancel cancel_by_statement(std::string connection_string, const std::string& mark);

/// An SQL comment that no other session has.
std::string new_statement_mark();

}  // namespace caslock::store::postgresql
