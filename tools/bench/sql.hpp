// The baselines' way to the databases. It calls the drivers themselves, since SOCI does not prepare
// statements on a MySQL server, and would slow the baselines down.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

namespace bench {

enum class Dialect { postgresql, mysql, sqlite };

struct Database {
    std::string name{};  ///< As the report shows it.
    Dialect dialect{};
    /// A server's URL, or the path of an SQLite file.
    std::string location{};
    /// Behind a transaction pooler, where Connection::prepare() does not work.
    bool pooled{};

    /// For caslock.
    [[nodiscard]] std::string url() const;
};

/// The parts of SCHEME://USER[:PASSWORD]@HOST:PORT/DATABASE.
struct Address {
    std::string user{};
    std::string password{};
    std::string host{};
    std::string port{};
    std::string database{};
};

Address parse_address(const std::string& url);

using Parameters = std::initializer_list<const char*>;
/// Runs a prepared statement. Returns the first value of a query, else the number of rows matched.
using Statement = std::function<std::string(Parameters)>;

/// In autocommit mode. It must outlive its statements. Failures throw std::runtime_error.
class Connection {
public:
    Connection() = default;
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    virtual ~Connection() = default;

    /// Each parameter is a `?`.
    virtual Statement prepare(const std::string& sql) = 0;
    virtual std::string run(const std::string& sql) { return prepare(sql)({}); }
};

std::unique_ptr<Connection> connect(const Database& database);

}  // namespace bench
