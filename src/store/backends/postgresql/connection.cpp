#include "store/backends/databases.hpp"
#include "store/backends/openssl.hpp"
#include "store/backends/postgresql/cancel.hpp"
#include "store/backends/postgresql/login.hpp"

#include <fmt/core.h>
#include <soci/into.h>
#include <soci/once-temp-type.h>
#include <soci/postgresql/soci-postgresql.h>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

// The server's own limits come after the client's.
constexpr Duration server_limit_margin = 1s;

PGconn* libpq_handle(soci::session& sql) {
    return static_cast<soci::postgresql_session_backend*>(sql.get_backend())->conn_;
}

class PostgresqlConnection final : public Connection {
public:
    PostgresqlConnection(const postgresql::Target& target, Duration timeout)
        : Connection{postgresql_dialect()}, timeout_{timeout}, login_{target.connection_string} {
        postgresql::log_in(session(), target);
        auto* handle = libpq_handle(session());
        PQsetNoticeReceiver(handle, on_notice, this);
        watch_socket(PQsocket(handle));
    }

    // At READ COMMITTED, so that `ddl` sees what was created while it waited for the lock.
    void change_schema(const std::function<void()>& ddl, Instant deadline) override {
        execute("BEGIN ISOLATION LEVEL READ COMMITTED", deadline);
        try {
            execute(fmt::format("SELECT set_config('lock_timeout', '{1}', true),"
                                " set_config('idle_in_transaction_session_timeout', '{1}', true),"
                                " pg_advisory_xact_lock(hashtext('caslock'), hashtext('{0}'))",
                                table().name, server_limit_ms()),
                    deadline);
            ddl();
        } catch (const std::exception&) {
            if (!broken()) execute("ROLLBACK", deadline);
            throw;
        }
        execute("COMMIT", deadline);
    }

    [[nodiscard]] bool can_listen() const override { return direct_; }

    void set_listening(bool on, std::string_view tag, Instant deadline) override {
        execute(fmt::format("{} \"caslock_{}\"", on ? "LISTEN" : "UNLISTEN", tag), deadline);
    }

    std::vector<std::string> notifications() override {
        auto* handle = libpq_handle(session());
        if (PQconsumeInput(handle) == 0) abort();
        std::vector<std::string> ids;
        while (auto* notification = PQnotifies(handle)) {
            ids.emplace_back(notification->extra);
            PQfreemem(notification);
        }
        return ids;
    }

private:
    // A cancelled wait for a standby still ends in success, with a warning that has no code.
    static void on_notice(void* self, const PGresult* notice) {
        const char* source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
        if (source != nullptr && std::string_view{source} == "SyncRepWaitForLSN") {
            static_cast<PostgresqlConnection*>(self)->unreplicated_ = true;
        }
    }

    void enter(const std::function<void()>& call, Instant /*deadline*/,
               const Query* /*query*/) override {
        unreplicated_ = false;
        call();
        if (!unreplicated_) return;
        throw Failure{Fault::unavailable,
                      "no synchronous standby has confirmed the commit: start the standby"};
    }

    // For a client that dies in a call, and so cannot cancel it.
    [[nodiscard]] Duration::rep server_limit_ms() const {
        return (timeout_ + server_limit_margin) / 1ms;
    }

    void configure() override {
        // A pooler makes up the process id that it announces. Behind one, settings and prepared
        // statements would reach other clients. A plan that is kept must also suit a table that
        // grows.
        int direct = 0;
        std::string fsync;
        session() << fmt::format(
            "SELECT count(set_config(key, value, false)), current_setting('fsync') FROM (VALUES"
            " ('default_transaction_isolation', 'read committed'), ('statement_timeout', '{}'),"
            " ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'),"
            " ('enable_bitmapscan', 'off'), ('enable_indexscan', 'on'), ('enable_tidscan', 'on'))"
            " AS settings(key, value) WHERE pg_backend_pid() = {}",
            server_limit_ms(), PQbackendPID(libpq_handle(session()))),
            soci::into(direct), soci::into(fsync);
        direct_ = direct > 0;
        if (fsync != "on") warn("the server's fsync is off, so a power cut can give two holders");
    }

    [[nodiscard]] bool should_prepare(Query /*query*/, std::size_t uses) const override {
        return direct_ && uses == 1;
    }

    Cancel make_cancel() override {
        return direct_ ? postgresql::cancel_by_request(libpq_handle(session()))
                       : postgresql::cancel_by_statement(login_, mark_);
    }

    [[nodiscard]] Sql wrap(Query /*query*/, Sql sql) const override {
        if (!direct_) sql.text.insert(0, mark_);
        return sql;
    }

    Duration timeout_;
    std::string login_;
    std::string mark_ = postgresql::new_statement_mark();
    bool direct_ = false;
    bool unreplicated_ = false;
};

class PostgresqlDatabase final : public Database {
public:
    PostgresqlDatabase(const Url& url, Duration timeout)
        : target_{postgresql::parse_url(url, timeout)}, timeout_{timeout} {
        keep_openssl_through_exit();
    }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return std::make_unique<PostgresqlConnection>(target_, timeout_);
    }
    [[nodiscard]] std::string describe() const override { return target_.description; }
    [[nodiscard]] std::string schema() const override { return target_.schema; }
    [[nodiscard]] bool has_search_path() const override { return target_.has_search_path; }
    [[nodiscard]] bool notifies() const override { return true; }
    [[nodiscard]] const Dialect& dialect() const override { return postgresql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        return is_session_of(sql, "postgresql") &&
               PQtransactionStatus(libpq_handle(sql)) != PQTRANS_IDLE;
    }

private:
    postgresql::Target target_;
    Duration timeout_;
};

}  // namespace

std::unique_ptr<Database> postgresql_database(const Url& url, Duration timeout) {
    return std::make_unique<PostgresqlDatabase>(url, timeout);
}

}  // namespace caslock::store
