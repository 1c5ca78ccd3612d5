#pragma once

#include "store/backends/mysql/url.hpp"

#include <soci/mysql/soci-mysql.h>
#include <soci/session.h>

namespace caslock::store::mysql {

/// Must come before any other use of the driver.
void start_driver();

/// Opens `sql`, or throws Failure. Nothing is sent on a connection that fails the target's demands.
void log_in(soci::session& sql, const Target& target);

inline MYSQL*& handle_of(soci::session& sql) {
    return static_cast<soci::mysql_session_backend*>(sql.get_backend())->conn_;
}

}  // namespace caslock::store::mysql
