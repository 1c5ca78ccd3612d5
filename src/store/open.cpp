// The list of databases, and the way from a URL to one of them.
#include "base/text.hpp"
#include "store/backends/databases.hpp"
#include "store/backends/memory/memory_store.hpp"
#include "store/backends/memory/memory_tables.hpp"
#include "store/backends/rotating_login.hpp"
#include "store/backends/sql_store.hpp"
#include "store/ddl.hpp"

namespace caslock::store {
namespace {

struct Backend {
    std::array<std::string_view, 5> schemes;
    std::string_view option;
    Schemas schemas;
    std::string_view ddl;
    std::unique_ptr<Database> (*open)(const Url& url, Duration timeout);
};

const std::array<Backend, 3> backends{{
    {{"sqlite", "sqlite3"},
     "CASLOCK_SQLITE",
     Schemas::none,
#include "schema/sqlite.inc"
     ,
#ifdef CASLOCK_SQLITE
     sqlite_database},
#else
     nullptr},
#endif
    {{"postgresql", "postgres", "postgis", "opengauss", "pgsql"},
     "CASLOCK_POSTGRESQL",
     Schemas::folded,
#include "schema/postgresql.inc"
     ,
#ifdef CASLOCK_POSTGRESQL
     postgresql_database},
#else
     nullptr},
#endif
    {{"mysql", "mariadb", "mysql2", "trilogy", "mysqli"},
     "CASLOCK_MYSQL",
     Schemas::exact,
#include "schema/mysql.inc"
     ,
#ifdef CASLOCK_MYSQL
     mysql_database},
#else
     nullptr},
#endif
}};

const Backend* find_backend(std::string_view scheme) {
    const auto* found = std::ranges::find_if(backends, [&](const Backend& backend) {
        return std::ranges::count(backend.schemes, scheme) > 0;
    });
    return scheme.empty() || found == backends.end() ? nullptr : found;
}

std::unique_ptr<Store> open_memory(std::string_view text, const ClientOptions& options,
                                   const Hooks& hooks) {
    return std::make_unique<MemoryStore>(MemoryTables::at(text)->table(options.table),
                                         Clock{detail::now, detail::system_time}, hooks);
}

const Backend& backend_of(const Url& url) {
    const auto* backend = find_backend(url.scheme);
    // No part of a URL that was not understood is shown: it may be a password.
    if (backend == nullptr) {
        detail::fail(
            ErrorKind::invalid,
            "the database URL has no known scheme: write sqlite:PATH, "
            "postgresql://USER@HOST/DATABASE or mysql://USER@HOST/DATABASE, or memory: in a test");
    }
    if (backend->open == nullptr) {
        detail::fail(ErrorKind::invalid, "this caslock was built without {}: build it with -D{}=ON",
                     backend->schemes[0], backend->option);
    }
    return *backend;
}

// With `host`, on that one of the URL's hosts alone.
std::unique_ptr<Store> open_sql(const Url& url, std::optional<std::size_t> host,
                                const ClientOptions& options, const Hooks& hooks) {
    const auto& backend = backend_of(url);
    const auto open_database = [host, timeout = options.timeout](const Url& current) {
        auto all = backend_of(current).open(current, timeout);
        return host ? std::move(all->hosts().at(*host)) : std::move(all);
    };
    auto database = open_with_login(open_database, url, options);
    Schema::Wanted wanted{parse_table_name(options.table, backend.schemas), backend.ddl,
                          database->has_search_path(), options.create_table,
                          database->options().plain};
    wanted.url_schema = database->schema();
    return std::make_unique<SqlStore>(std::move(database), std::move(wanted), options, hooks);
}

const Backend& backend_of_dialect(std::string_view scheme) {
    const auto* backend = find_backend(detail::ascii_lower(detail::trim(scheme)));
    if (backend == nullptr) {
        detail::fail(ErrorKind::invalid, "unknown dialect: give sqlite, postgresql or mysql");
    }
    return *backend;
}

}  // namespace

std::string ddl(std::string_view scheme, std::string_view table) {
    const auto& backend = backend_of_dialect(scheme);
    return ddl_for(backend.ddl, parse_table_name(table, backend.schemas));
}

std::string routines_ddl(std::string_view scheme, std::string_view table, RoutinesChange change,
                         std::optional<Duration> skew) {
    const auto& backend = backend_of_dialect(scheme);
    return routines_script(backend.schemes.front(), change,
                           parse_table_name(table, backend.schemas), skew);
}

std::unique_ptr<Store> open(std::string_view text, const ClientOptions& options,
                            const Hooks& hooks) {
    const auto url = split_url(text);
    if (url.scheme == "memory") return open_memory(text, options, hooks);
    return open_sql(url, std::nullopt, options, hooks);
}

std::vector<std::unique_ptr<Store>> open_each_host(std::string_view text,
                                                   const ClientOptions& options,
                                                   const Hooks& hooks) {
    std::vector<std::unique_ptr<Store>> stores;
    if (const auto url = split_url(text); url.scheme != "memory") {
        const auto hosts = backend_of(url).open(url, options.timeout)->hosts().size();
        for (std::size_t host = 0; host < hosts; ++host) {
            stores.push_back(open_sql(url, host, options, hooks));
        }
    }
    if (stores.empty()) stores.push_back(open(text, options, hooks));
    return stores;
}

}  // namespace caslock::store
