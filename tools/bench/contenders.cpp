#include "contenders.hpp"

#include <fmt/format.h>

#include <random>
#include <thread>

namespace bench {
namespace {

class CaslockTaker final : public Taker {
public:
    CaslockTaker(std::shared_ptr<caslock::Client> client, Manner manner)
        : client_{std::move(client)}, manner_{std::move(manner)} {}

    void take(const std::string& name) override { lock_ = client_->acquire(name, manner_.options); }

    bool release() override {
        const bool kept = lock_ && (manner_.by_destructor ? lock_->held() : bench::release(*lock_));
        lock_.reset();
        return kept;
    }

private:
    std::shared_ptr<caslock::Client> client_;
    Manner manner_;
    std::optional<caslock::Lock> lock_;
};

class NativeTaker final : public Taker {
public:
    explicit NativeTaker(const Database& server) : connection_{connect(server)} {
        const bool mysql = server.dialect == Dialect::mysql;
        take_ = connection_->prepare(mysql ? "SELECT GET_LOCK(?, 3600)"
                                           : "SELECT 1, pg_advisory_lock(hashtextextended(?, 0))");
        release_ =
            connection_->prepare(mysql ? "SELECT RELEASE_LOCK(?)"
                                       : "SELECT pg_advisory_unlock(hashtextextended(?, 0))::int");
    }

    /// With caslock's functions in this schema.
    NativeTaker(const Database& server, const std::string& schema)
        : connection_{connect(server)},
          take_{connection_->prepare(fmt::format("SELECT {}.get_lock(?, 3600)", schema))},
          release_{connection_->prepare(fmt::format("SELECT {}.release_lock(?)", schema))} {}

    void take(const std::string& name) override {
        name_ = name;
        if (take_({name_.c_str()}) != "1") throw std::runtime_error{"the server refused the lock"};
    }

    bool release() override { return release_({name_.c_str()}) == "1"; }

private:
    std::unique_ptr<Connection> connection_;
    Statement take_;
    Statement release_;
    std::string name_;
};

struct ShedlockSql {
    std::string_view time_type;
    std::string_view now;
    std::string_view lease;
    std::string_view keep_existing;
};

ShedlockSql shedlock_sql(Dialect dialect) {
    if (dialect == Dialect::postgresql) {
        return {"timestamptz", "now()", "interval '30 seconds'", "ON CONFLICT DO NOTHING"};
    }
    if (dialect == Dialect::mysql) {
        return {"DATETIME(6)", "UTC_TIMESTAMP(6)", "INTERVAL 30 SECOND",
                "ON DUPLICATE KEY UPDATE name = name"};
    }
    return {"REAL", "julianday('now')", "30.0 / 86400", "ON CONFLICT DO NOTHING"};
}

class ShedlockTaker final : public Taker {
public:
    explicit ShedlockTaker(const Table& table) : connection_{connect(table.database)} {
        if (table.database.dialect == Dialect::sqlite) {
            connection_->run("PRAGMA journal_mode = WAL");
            connection_->run("PRAGMA synchronous = NORMAL");
        }
        const ShedlockSql sql = shedlock_sql(table.database.dialect);
        connection_->run(fmt::format(
            "CREATE TABLE IF NOT EXISTS {0} (name VARCHAR(64) PRIMARY KEY, "
            "lock_until {1} NOT NULL, locked_at {1} NOT NULL, locked_by VARCHAR(255) NOT NULL)",
            table.name, sql.time_type));
        insert_ = connection_->prepare(fmt::format("INSERT INTO {0} VALUES (?, {1}, {1}, '') {2}",
                                                   table.name, sql.now, sql.keep_existing));
        take_ = connection_->prepare(
            fmt::format("UPDATE {0} SET lock_until = {1} + {2}, locked_at = {1}, locked_by = ? "
                        "WHERE name = ? AND lock_until <= {1}",
                        table.name, sql.now, sql.lease));
        release_ = connection_->prepare(fmt::format(
            "UPDATE {} SET lock_until = {} WHERE locked_by = ? AND name = ?", table.name, sql.now));
    }

    void take(const std::string& name) override {
        if (name != name_) {
            name_ = name;
            insert_({name_.c_str()});
        }
        while (take_({owner_.c_str(), name_.c_str()}) != "1") {
            std::this_thread::sleep_for(
                Milliseconds{std::uniform_real_distribution{90.0, 110.0}(random_)});
        }
    }

    bool release() override { return release_({owner_.c_str(), name_.c_str()}) == "1"; }

private:
    std::unique_ptr<Connection> connection_;
    Statement insert_;
    Statement take_;
    Statement release_;
    std::mt19937_64 random_{std::random_device{}()};
    std::string owner_{std::to_string(random_())};
    std::string name_;
};

template <class Kind, class... Arguments>
Takers make(std::size_t threads, const Arguments&... arguments) {
    Takers takers(threads);
    for (auto& taker : takers) taker = std::make_unique<Kind>(arguments...);
    return takers;
}

}  // namespace

void Taker::cycle(const std::string& name) {
    take(name);
    if (!release()) throw std::runtime_error{fmt::format("the lock {} was lost", name)};
}

caslock::Client open_client(const Table& table) {
    return caslock::Client{table.database.url(), {.table = table.name}};
}

bool release(caslock::Lock& lock) {
    try {
        lock.release();
        return true;
    } catch (const caslock::Error& error) {
        if (error.kind() != caslock::ErrorKind::lost) throw;
        return false;
    }
}

Contender caslock_locks(const Table& table, const Manner& manner) {
    return caslock_locks([&table] { return open_client(table); }, manner);
}

Contender caslock_locks(const std::function<caslock::Client()>& open, const Manner& manner) {
    return [=](std::size_t threads) {
        return make<CaslockTaker>(threads, std::make_shared<caslock::Client>(open()), manner);
    };
}

Contender native_locks(const Database& server) {
    return [server](std::size_t threads) { return make<NativeTaker>(threads, server); };
}

Contender function_locks(const Database& server, const std::string& schema) {
    return [=](std::size_t threads) { return make<NativeTaker>(threads, server, schema); };
}

Contender shedlock_pattern(const Table& table) {
    return [&table](std::size_t threads) { return make<ShedlockTaker>(threads, table); };
}

Reading count_connections(const Database& database) {
    if (database.dialect == Dialect::sqlite) {
        return {connections, std::numeric_limits<double>::quiet_NaN()};
    }
    return {connections, count_other_clients(*connect(database), database.dialect)};
}

double count_other_clients(Connection& connection, Dialect dialect) {
    const char* const others =
        dialect == Dialect::mysql
            ? "SELECT count(*) - 1 FROM information_schema.processlist WHERE db = database()"
            : "SELECT count(*) - 1 FROM pg_stat_activity "
              "WHERE datname = current_database() AND backend_type = 'client backend'";
    return std::stod(connection.run(others));
}

}  // namespace bench
