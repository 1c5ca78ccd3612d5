// The list of databases, and the way from a URL to one of them.
#include "base/text.hpp"
#include "store/sql_store.hpp"

namespace caslock::store {
namespace {

struct Backend {
    std::array<std::string_view, 2> schemes;
    std::string_view option;
    std::string_view ddl;
    std::unique_ptr<Database> (*open)(std::string_view address, Duration timeout);
};

const std::array<Backend, 3> backends{{
    {{"sqlite", "sqlite3"},
     "CASLOCK_SQLITE",
#include "schema/sqlite.inc"
     ,
#ifdef CASLOCK_SQLITE
     sqlite_database},
#else
     nullptr},
#endif
    {{"postgresql", "postgres"},
     "CASLOCK_POSTGRESQL",
#include "schema/postgresql.inc"
     ,
#ifdef CASLOCK_POSTGRESQL
     postgresql_database},
#else
     nullptr},
#endif
    {{"mysql", "mariadb"},
     "CASLOCK_MYSQL",
#include "schema/mysql.inc"
     ,
#ifdef CASLOCK_MYSQL
     mysql_database},
#else
     nullptr},
#endif
}};

const Backend* find_backend(std::string_view scheme) {
    const auto lower = detail::ascii_lower(detail::trim(scheme));
    const auto* found = std::ranges::find_if(backends, [&](const Backend& backend) {
        return std::ranges::count(backend.schemes, lower) > 0;
    });
    return found == backends.end() ? nullptr : found;
}

// It is pasted into SQL, and leaves room for the suffixes within PostgreSQL's 63 bytes.
std::string checked_table(std::string_view name) {
    auto table = detail::ascii_lower(detail::trim(name));
    if (table.empty() || table.size() > 48 || (table[0] >= '0' && table[0] <= '9') ||
        table.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
        detail::fail(
            ErrorKind::invalid,
            "{} is not a table's name: give 1 to 48 of a-z, 0-9 and _, with no digit first",
            detail::quote(name));
    }
    return table;
}

}  // namespace

std::string ddl(std::string_view scheme, std::string_view table) {
    const auto* backend = find_backend(scheme);
    if (backend == nullptr) {
        detail::fail(ErrorKind::invalid, "unknown dialect: give sqlite, postgresql or mysql");
    }
    return replace_all(std::string{backend->ddl}, "caslock_locks", checked_table(table));
}

std::unique_ptr<Store> open(std::string_view url, const ClientOptions& options, Hooks hooks) {
    url = detail::trim(url);
    const auto colon = url.find(':');
    const auto scheme = url.substr(0, colon);
    const auto* backend = colon == std::string_view::npos ? nullptr : find_backend(scheme);
    // No part of a URL that was not understood is shown: it may be a password.
    if (backend == nullptr) {
        detail::fail(ErrorKind::invalid,
                     "the database URL has no known scheme: write sqlite:PATH, "
                     "postgresql://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE");
    }
    if (url.find_first_of(std::string_view{"\0\r\n", 3}) != std::string_view::npos) {
        detail::fail(ErrorKind::invalid,
                     "the database URL holds a line break or NUL: give one line");
    }
    if (backend->open == nullptr) {
        detail::fail(ErrorKind::invalid, "this caslock was built without {}: build it with -D{}=ON",
                     backend->schemes[0], backend->option);
    }
    Schema schema{checked_table(options.table), ddl(scheme, options.table), options.create_table};
    return std::make_unique<SqlStore>(backend->open(url.substr(colon + 1), options.timeout),
                                      std::move(schema), options, std::move(hooks));
}

}  // namespace caslock::store
