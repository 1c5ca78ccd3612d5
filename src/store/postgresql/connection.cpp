#include "store/connection.hpp"

#include "store/openssl.hpp"
#include "store/postgresql/url.hpp"

#include <fmt/core.h>
#include <soci/into.h>
#include <soci/once-temp-type.h>
#include <soci/postgresql/soci-postgresql.h>

namespace caslock::store {
namespace {

PGconn* libpq_handle(soci::session& sql) {
    return static_cast<soci::postgresql_session_backend*>(sql.get_backend())->conn_;
}

// libpq has no code for a failure to connect. What is not known to be final is tried again.
Fault connect_fault(const soci::soci_error& error) {
    return mentions(error, {"authentication", "no password", "does not exist", "pg_hba.conf",
                            "certificate", "does not support SSL", "invalid", "not permitted",
                            "permission denied", "no such database", "no such user",
                            "unsupported startup"})
               ? Fault::refused
               : Fault::unavailable;
}

class PostgresqlConnection final : public Connection {
public:
    explicit PostgresqlConnection(const postgresql::Target& target)
        : Connection{postgresql_dialect()} {
        try {
            session().open(soci::postgresql, target.connection_string);
        } catch (const soci::soci_error& error) {
            throw Failure{connect_fault(error), message_of(error)};
        }
        PQsetNoticeProcessor(
            libpq_handle(session()), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
        watch_socket(PQsocket(libpq_handle(session())));
    }

    bool listen(std::string_view tag, Instant deadline) override {
        if (direct_) execute(fmt::format("LISTEN \"caslock_{}\"", tag), deadline);
        return direct_;
    }

    std::vector<std::string> notifications() override {
        auto* handle = libpq_handle(session());
        if (PQconsumeInput(handle) == 0) {
            cut();
            throw Failure{Fault::unavailable, "the connection was closed"};
        }
        std::vector<std::string> ids;
        while (auto* notification = PQnotifies(handle)) {
            ids.emplace_back(notification->extra);
            PQfreemem(notification);
        }
        return ids;
    }

private:
    void configure() override {
        // A pooler makes up the process id that it announces. Behind one, settings and prepared
        // statements would reach other clients. A plan that is kept must also suit a table that
        // grows.
        int direct = 0;
        session() << fmt::format(
            "SELECT count(set_config(key, value, false)) FROM (VALUES"
            " ('default_transaction_isolation', 'read committed'), ('jit', 'off'),"
            " ('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'),"
            " ('enable_bitmapscan', 'off')) AS settings(key, value) WHERE pg_backend_pid() = {}",
            PQbackendPID(libpq_handle(session()))),
            soci::into(direct);
        direct_ = direct > 0;
    }

    [[nodiscard]] bool should_prepare(Query /*query*/, std::size_t uses) const override {
        return direct_ && uses == 1;
    }

    bool direct_ = false;
};

class PostgresqlDatabase final : public Database {
public:
    explicit PostgresqlDatabase(postgresql::Target target) : target_{std::move(target)} {
        keep_openssl_through_exit();
    }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return std::make_unique<PostgresqlConnection>(target_);
    }
    [[nodiscard]] std::string describe() const override { return target_.description; }
    [[nodiscard]] bool notifies() const override { return true; }
    [[nodiscard]] const Dialect& dialect() const override { return postgresql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        return is_session_of(sql, "postgresql") &&
               PQtransactionStatus(libpq_handle(sql)) != PQTRANS_IDLE;
    }

private:
    postgresql::Target target_;
};

}  // namespace

std::unique_ptr<Database> postgresql_database(std::string_view address, Duration timeout) {
    return std::make_unique<PostgresqlDatabase>(postgresql::parse_url(address, timeout));
}

}  // namespace caslock::store
