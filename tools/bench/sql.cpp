#include "sql.hpp"

#include "support/url.hpp"

#include <libpq-fe.h>
#include <mysql.h>
#include <sqlite3.h>

#include <array>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace bench {
namespace {

template <class T, auto Free>
struct Freeing {
    void operator()(T* pointer) const { Free(pointer); }
};

template <class T, auto Free>
using Handle = std::unique_ptr<T, Freeing<T, Free>>;

class Postgresql final : public Connection {
public:
    explicit Postgresql(const Database& server)
        : connection_{PQconnectdb(server.location.c_str())}, pooled_{server.pooled} {
        if (PQstatus(connection_.get()) != CONNECTION_OK) fail();
        PQsetNoticeProcessor(
            connection_.get(), [](void*, const char*) {}, nullptr);
    }

    Statement prepare(const std::string& sql) override {
        std::string numbered;
        int count = 0;
        for (const char c : sql)
            numbered += c == '?' ? "$" + std::to_string(++count) : std::string{c};
        if (pooled_) {
            return [this, numbered](Parameters parameters) {
                return value_of(PQexecParams(connection_.get(), numbered.c_str(),
                                             static_cast<int>(parameters.size()), nullptr,
                                             parameters.begin(), nullptr, nullptr, 0));
            };
        }
        const std::string name = "bench" + std::to_string(++statements_);
        succeeded(PQprepare(connection_.get(), name.c_str(), numbered.c_str(), 0, nullptr));
        return [this, name](Parameters parameters) {
            return value_of(PQexecPrepared(connection_.get(), name.c_str(),
                                           static_cast<int>(parameters.size()), parameters.begin(),
                                           nullptr, nullptr, 0));
        };
    }

    // Not prepared, so that it passes through PgBouncer.
    std::string run(const std::string& sql) override {
        return value_of(PQexec(connection_.get(), sql.c_str()));
    }

private:
    std::string value_of(PGresult* raw) const {
        const auto result = succeeded(raw);
        return PQntuples(raw) > 0 ? PQgetvalue(raw, 0, 0) : PQcmdTuples(raw);
    }

    [[noreturn]] void fail() const { throw std::runtime_error{PQerrorMessage(connection_.get())}; }

    Handle<PGresult, PQclear> succeeded(PGresult* raw) const {
        Handle<PGresult, PQclear> result{raw};
        const ExecStatusType status = PQresultStatus(raw);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) fail();
        return result;
    }

    Handle<PGconn, PQfinish> connection_;
    bool pooled_;
    int statements_{};
};

class Mysql final : public Connection {
public:
    explicit Mysql(const Address& address) : connection_{mysql_init(nullptr)} {
        if (mysql_real_connect(connection_.get(), address.host.c_str(), address.user.c_str(),
                               address.password.c_str(), address.database.c_str(),
                               static_cast<unsigned>(std::stoul(address.port)), nullptr,
                               CLIENT_FOUND_ROWS) == nullptr) {
            throw std::runtime_error{mysql_error(connection_.get())};
        }
    }

    Statement prepare(const std::string& sql) override {
        const std::shared_ptr<MYSQL_STMT> statement{mysql_stmt_init(connection_.get()),
                                                    mysql_stmt_close};
        check(statement.get(), mysql_stmt_prepare(statement.get(), sql.data(), sql.size()));
        return [statement](Parameters parameters) { return execute(statement.get(), parameters); };
    }

private:
    static void check(MYSQL_STMT* statement, int result) {
        if (result != 0) throw std::runtime_error{mysql_stmt_error(statement)};
    }

    static MYSQL_BIND text(char* data, std::size_t size) {
        MYSQL_BIND bind{};
        bind.buffer_type = MYSQL_TYPE_STRING;
        bind.buffer = data;
        bind.buffer_length = size;
        return bind;
    }

    static std::string execute(MYSQL_STMT* statement, Parameters parameters) {
        std::vector<MYSQL_BIND> binds;
        for (const char* parameter : parameters) {
            binds.push_back(text(const_cast<char*>(parameter), std::strlen(parameter)));
        }
        check(statement, mysql_stmt_bind_param(statement, binds.data()));
        check(statement, mysql_stmt_execute(statement));
        if (mysql_stmt_field_count(statement) == 0) {
            return std::to_string(mysql_stmt_affected_rows(statement));
        }
        std::array<char, 256> value{};
        MYSQL_BIND result = text(value.data(), value.size() - 1);
        check(statement, mysql_stmt_bind_result(statement, &result));
        check(statement, mysql_stmt_fetch(statement));
        check(statement, mysql_stmt_free_result(statement));
        return value.data();
    }

    Handle<MYSQL, mysql_close> connection_;
};

class Sqlite final : public Connection {
public:
    explicit Sqlite(const std::string& path) {
        sqlite3* raw = nullptr;
        const int result = sqlite3_open(path.c_str(), &raw);
        connection_.reset(raw);
        if (result != SQLITE_OK) fail();
        sqlite3_busy_timeout(raw, 60'000);
    }

    Statement prepare(const std::string& sql) override {
        sqlite3_stmt* raw = nullptr;
        if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &raw, nullptr) != SQLITE_OK) {
            fail();
        }
        const std::shared_ptr<sqlite3_stmt> statement{raw, sqlite3_finalize};
        return [this, statement](Parameters parameters) {
            return execute(statement.get(), parameters);
        };
    }

private:
    [[noreturn]] void fail() const { throw std::runtime_error{sqlite3_errmsg(connection_.get())}; }

    std::string execute(sqlite3_stmt* statement, Parameters parameters) const {
        int index = 0;
        for (const char* parameter : parameters) {
            sqlite3_bind_text(statement, ++index, parameter, -1, SQLITE_STATIC);
        }
        std::string value;
        if (sqlite3_step(statement) == SQLITE_ROW) {
            const unsigned char* text = sqlite3_column_text(statement, 0);
            value.assign(text, text + sqlite3_column_bytes(statement, 0));
        } else {
            value = std::to_string(sqlite3_changes(connection_.get()));
        }
        if (sqlite3_reset(statement) != SQLITE_OK) fail();
        return value;
    }

    Handle<sqlite3, sqlite3_close> connection_;
};

}  // namespace

std::string Database::url() const {
    return dialect == Dialect::sqlite ? "sqlite:" + location : location;
}

Address parse_address(const std::string& url) {
    using caslock::test::percent_decoded;
    const auto parts = caslock::test::Url::parse(url);
    return {percent_decoded(parts.user), percent_decoded(parts.password), parts.host, parts.port,
            percent_decoded(parts.database)};
}

std::unique_ptr<Connection> connect(const Database& database) {
    if (database.dialect == Dialect::sqlite) return std::make_unique<Sqlite>(database.location);
    if (database.dialect == Dialect::mysql) {
        return std::make_unique<Mysql>(parse_address(database.location));
    }
    return std::make_unique<Postgresql>(database);
}

}  // namespace bench
