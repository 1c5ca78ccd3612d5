// A place for one test's locks, and raw SQL on it. This header leaves SOCI's out: they are slow to
// compile, and execute() and the queries serve most tests.
#pragma once

#include "support/backend.hpp"
#include "support/files.hpp"

#include <cstdint>
#include <memory>
#include <string>

namespace soci {
class session;
}

namespace caslock::test {

/// The two arguments that open a soci::session on the database of a caslock URL.
struct SociAddress {
    std::string backend;
    std::string options;
};
[[nodiscard]] SociAddress soci_address(const std::string& url);

/// One plain connection to the database of a caslock URL: of several MySQL hosts, to the first that
/// takes writes. Failures throw soci::soci_error.
class Sql {
public:
    explicit Sql(const std::string& url);
    Sql(Sql&& other) noexcept;
    Sql& operator=(Sql&& other) noexcept;
    ~Sql();

    /// Runs one statement, such as "BEGIN" or an UPDATE.
    void execute(const std::string& statement);
    /// The one value that a query gives. Throws if there is no row, or a NULL.
    [[nodiscard]] std::int64_t number(const std::string& query);
    [[nodiscard]] std::string text(const std::string& query);

    /// For fence() and bound values; include <soci/soci.h>. Prepared statements break on PgBouncer.
    [[nodiscard]] soci::session& session() { return *session_; }

private:
    void open(const std::string& url);

    std::unique_ptr<soci::session> session_;
};

/// What a test has to itself on a shared server. On SQLite it always has a new file.
enum class Isolation {
    table,     ///< A new table name.
    database,  ///< A new database, for programs that use the default table. Slower.
};

/// Names a table that does not exist yet. At the end it drops every table and view whose name
/// begins with that name, so a test may make more, such as `table() + "_accounts"`.
class Database {
public:
    explicit Database(Backend backend, Isolation isolation = Isolation::table);
    ~Database();

    [[nodiscard]] const Backend& backend() const { return backend_; }
    [[nodiscard]] const std::string& url() const { return url_; }
    [[nodiscard]] const std::string& table() const { return table_; }
    /// A temporary folder. SQLite's file is locks.db in it.
    [[nodiscard]] const TempDir& dir() const { return dir_; }
    /// Opened on first use, which on SQLite creates the file. For a second one: `Sql{url()}`.
    [[nodiscard]] Sql& sql();

private:
    void drop();

    Backend backend_;
    Isolation isolation_;
    TempDir dir_;
    std::string url_;
    std::string table_{"caslock_locks"};
    std::unique_ptr<Sql> sql_;
};

}  // namespace caslock::test
