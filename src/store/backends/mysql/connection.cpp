#include "store/backends/databases.hpp"
#include "store/backends/mysql/login.hpp"

#include <fmt/core.h>
#include <mysqld_error.h>
#include <soci/into.h>
#include <soci/once-temp-type.h>
#include <soci/use.h>

#include <csignal>
#include <utility>

namespace caslock::store {
namespace {

// The driver's TLS writes count on SIGPIPE being ignored, so it is kept from this thread meanwhile.
class NoSigpipe {
public:
    NoSigpipe() {
        sigemptyset(&pipe_);
        sigaddset(&pipe_, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
    }
    NoSigpipe(const NoSigpipe&) = delete;
    ~NoSigpipe() {
        if (sigismember(&before_, SIGPIPE) != 0) return;
        const timespec no_wait{};
        sigtimedwait(&pipe_, nullptr, &no_wait);
        pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t pipe_{};
    sigset_t before_{};
};

class MysqlConnection final : public Connection {
public:
    explicit MysqlConnection(mysql::Target target)
        : Connection{mysql_dialect()}, target_{std::move(target)} {
        mysql::log_in(session(), target_);
        watch_socket(mysql_get_socket(handle()));
    }

private:
    MYSQL* handle() { return mysql::handle_of(session()); }

    // The server's defaults and its init_connect may have set anything. Only MariaDB reads the
    // comments that begin with M!, whatever its greeting or VERSION() says.
    void configure() override {
        // MySQL cannot wait for a row less than a second. The other limits end a statement whose
        // client has died.
        session() << fmt::format(
            "SET NAMES utf8mb4, autocommit = 1, time_zone = '+00:00', timestamp = DEFAULT,"
            " sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,PIPES_AS_CONCAT',"
            " sql_safe_updates = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,"
            " unique_checks = 1, innodb_lock_wait_timeout = 1 /*M! - 1 */, lock_wait_timeout = {0}"
            " /*M! , max_statement_time = {0} */",
            target_.timeout_seconds + 1);
        if ((handle()->server_status & SERVER_STATUS_IN_TRANS) != 0) {
            session() << "COMMIT AND NO CHAIN NO RELEASE";
        }
        session() << "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
        inspect_server();
    }

    void inspect_server() {
        long long mariadb = 0;
        long long semi_sync = 0;
        long long unlogged = 0;
        long long synced = 0;
        std::string database;
        session() << "SELECT 0 /*M! + 1 */, 0 /*M! + @@rpl_semi_sync_master_enabled */,"
                     " @@log_bin AND NOT @@sql_log_bin, @@innodb_flush_log_at_trx_commit IN (1, 3),"
                     " COALESCE(DATABASE(), '')",
            soci::into(mariadb), soci::into(semi_sync), soci::into(unlogged), soci::into(synced),
            soci::into(database);

        mariadb_ = mariadb != 0;
        semi_sync_ = semi_sync != 0;
        if (mariadb_) use_dialect(mariadb_dialect());
        if (unlogged != 0) session() << "SET sql_log_bin = 1";
        if (database != target_.database &&
            mysql_select_db(handle(), target_.database.c_str()) != 0) {
            throw_last_error();
        }
        if (synced == 0) {
            warn(
                "the server's innodb_flush_log_at_trx_commit is not 1, so a crash can give two "
                "holders");
        }
    }

    void enter(const std::function<void()>& call, Instant /*deadline*/,
               const Query* query) override {
        std::optional<NoSigpipe> quiet;
        if (target_.tls != mysql::Tls::off) quiet.emplace();
        if (semi_sync_ && !has_written_ && query != nullptr && is_write(query->op)) {
            require_no_stuck_commit();
            has_written_ = true;
        }
        call();
        if (query != nullptr && needs_block(*query)) finish_block();
    }

    // A block that returns a row has a second reply, which says whether it ran to its end.
    void finish_block() {
        if (mysql_more_results(handle()) != 0 && mysql_next_result(handle()) > 0)
            throw_last_error();
    }

    [[noreturn]] void throw_last_error() {
        throw soci::mysql_soci_error{mysql_error(handle()),
                                     static_cast<int>(mysql_errno(handle()))};
    }

    // A commit that waits for a replica outlives its client, and must not be killed: that would
    // acknowledge the other commits of its group. So a new connection does not add to them.
    void require_no_stuck_commit() {
        int stuck = 0;
        session() << fmt::format(
            "SELECT count(*) FROM information_schema.processlist WHERE time >= {}"
            " AND (state LIKE '%semi-sync%' OR state = 'Commit')"
            " AND user = SUBSTRING_INDEX(USER(), '@', 1)",
            target_.timeout_seconds),
            soci::into(stuck);
        if (stuck == 0) return;
        throw Failure{
            Fault::not_sent,
            "earlier commits still wait for a semi-synchronous replica: start the standby"};
    }

    // The server's prepared statements are few, and the application needs them too. MySQL's EXECUTE
    // takes only variables, which would cost a round trip.
    [[nodiscard]] bool should_prepare(Query query, std::size_t uses) const override {
        const bool hot = query.op == Op::acquire || query.op == Op::release;
        return mariadb_ && query.shape == Shape::one && query.op <= Op::read &&
               query.op != Op::purge && uses == (hot ? 1 : 16);
    }

    // Named after its text, so that behind a proxy it can never be another statement.
    Sql prepare_by_hand(const Sql& sql) override {
        std::string values;
        const auto text = replace_parameters(sql.text, [&](std::string_view key) {
            values += fmt::format("{} :{}", values.empty() ? " USING" : ",", key);
            return "?";
        });
        const auto name = fmt::format("caslock_{:x}", std::hash<std::string>{}(text));
        try {
            session() << "PREPARE " + name + " FROM :text", soci::use(text);
        } catch (const soci::mysql_soci_error& error) {
            if (error.err_num_ != ER_MAX_PREPARED_STMT_COUNT_REACHED) throw;
            return sql;
        }
        return {"EXECUTE " + name + values, sql.columns};
    }

    // KILL QUERY ends a commit's wait for a replica with a plain OK. Inside a block, it is an
    // error.
    [[nodiscard]] bool needs_block(Query query) const {
        return semi_sync_ && is_write(query.op) && query.durability != Durability::relaxed;
    }

    [[nodiscard]] Sql wrap(Query query, Sql sql) const override {
        if (!needs_block(query)) return sql;
        if (query.shape == Shape::many) return {"BEGIN NOT ATOMIC " + sql.text + "; END"};
        // A block's reply does not carry what was reported, and a second query costs a round trip.
        return {"BEGIN NOT ATOMIC " + sql.text +
                    "; SELECT :name, LAST_INSERT_ID() FROM DUAL WHERE ROW_COUNT() > 0; END",
                "tn"};
    }

    std::int64_t reported(Query query) override {
        auto value = static_cast<long long>(mysql_insert_id(handle()));
        // A block's reply does not carry it.
        if (needs_block(query)) {
            session() << "SELECT LAST_INSERT_ID()", soci::into(value);
        }
        return value;
    }

    mysql::Target target_;
    bool mariadb_ = false;
    bool semi_sync_ = false;
    bool has_written_ = false;
};

class MysqlDatabase final : public Database {
public:
    MysqlDatabase(const Url& url, Duration timeout) : target_{mysql::parse_url(url, timeout)} {
        mysql::start_driver();
    }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return std::make_unique<MysqlConnection>(target_);
    }
    [[nodiscard]] std::string describe() const override { return target_.description(); }
    [[nodiscard]] std::string default_schema() const override { return target_.database; }
    [[nodiscard]] const Dialect& dialect() const override { return mysql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        if (!is_session_of(sql, "mysql")) return false;
        const auto status = mysql::handle_of(sql)->server_status;
        return (status & SERVER_STATUS_IN_TRANS) != 0 || (status & SERVER_STATUS_AUTOCOMMIT) == 0;
    }

private:
    mysql::Target target_;
};

}  // namespace

std::unique_ptr<Database> mysql_database(const Url& url, Duration timeout) {
    return std::make_unique<MysqlDatabase>(url, timeout);
}

}  // namespace caslock::store
