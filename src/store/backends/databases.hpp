// What the folder of each SQL database defines.
#pragma once

#include "store/backends/url.hpp"
#include "store/connection/connection.hpp"

namespace caslock::store {

// Each takes the longest that a call may take.
std::unique_ptr<Database> sqlite_database(const Url& url, Duration timeout);
std::unique_ptr<Database> postgresql_database(const Url& url, Duration timeout);
std::unique_ptr<Database> mysql_database(const Url& url, Duration timeout);

const Dialect& sqlite_dialect();
const Dialect& postgresql_dialect();
const Dialect& mysql_dialect();
const Dialect& mariadb_dialect();

}  // namespace caslock::store
