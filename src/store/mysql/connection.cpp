#include "store/connection.hpp"

#include "store/mysql/url.hpp"
#include "store/openssl.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <mysqld_error.h>
#include <soci/mysql/soci-mysql.h>
#include <soci/once-temp-type.h>
#include <soci/use.h>

#include <csignal>

namespace caslock::store {
namespace {

using Handle = std::unique_ptr<MYSQL, void (*)(MYSQL*)>;

MYSQL*& mysql_handle(soci::session& sql) {
    return static_cast<soci::mysql_session_backend*>(sql.get_backend())->conn_;
}

// The driver's first start sets SIGPIPE to ignored, for the whole process.
void start_driver() {
    static std::once_flag once;
    std::call_once(once, [] {
        keep_openssl_through_exit();
        struct sigaction before {};
        sigaction(SIGPIPE, nullptr, &before);
        mysql_library_init(0, nullptr, nullptr);
        sigaction(SIGPIPE, &before, nullptr);
    });
}

// The driver's TLS writes count on that, so SIGPIPE is kept from this thread during them.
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

// SOCI cannot ask the driver to check the server's name, so this connection is made without it.
Handle connect_checking_identity(const mysql::Target& target) {
    const auto optional = [](const std::string& s) { return s.empty() ? nullptr : s.c_str(); };
    Handle handle{mysql_init(nullptr), mysql_close};
    if (!handle) throw std::bad_alloc{};
    const my_bool yes = 1;
    mysql_ssl_set(handle.get(), optional(target.key), optional(target.certificate),
                  target.ca.c_str(), nullptr, nullptr);
    mysql_options(handle.get(), MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &yes);
    mysql_options(handle.get(), MYSQL_OPT_CONNECT_TIMEOUT, &target.timeout_seconds);
    mysql_options(handle.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
    if (mysql_real_connect(handle.get(), target.host.c_str(), optional(target.user),
                           optional(target.password), target.database.c_str(), target.port,
                           optional(target.socket), CLIENT_FOUND_ROWS) == nullptr) {
        throw soci::mysql_soci_error{mysql_error(handle.get()),
                                     static_cast<int>(mysql_errno(handle.get()))};
    }
    return handle;
}

// One code stands for both a certificate that is refused and a handshake that was cut.
Fault login_fault(const soci::soci_error& error) {
    const auto* native = dynamic_cast<const soci::mysql_soci_error*>(&error);
    const bool tls = native != nullptr && native->err_num_ == CR_SSL_CONNECTION_ERROR;
    return tls && mentions(error, {"certificate", "not support", "file", "Permission denied", "PEM",
                                   "key", "start line", "system lib"})
               ? Fault::refused
               : mysql_dialect().classify(error);
}

class MysqlConnection final : public Connection {
public:
    explicit MysqlConnection(const mysql::Target& target)
        : Connection{mysql_dialect()}, tls_{target.tls != mysql::Tls::off} {
        try {
            Handle checked{nullptr, mysql_close};
            if (target.tls == mysql::Tls::verify_identity) {
                checked = connect_checking_identity(target);
            }
            session().open(soci::mysql, target.connection_string());
            if (checked) mysql_close(std::exchange(mysql_handle(session()), checked.release()));
        } catch (const soci::soci_error& error) {
            throw Failure{login_fault(error), message_of(error)};
        }
        auto* handle = mysql_handle(session());
        if (tls_ && mysql_get_ssl_cipher(handle) == nullptr) {
            throw Failure{Fault::refused, "the URL asks for TLS, which the server does not offer"};
        }
        fcntl(mysql_get_socket(handle), F_SETFD, FD_CLOEXEC);
        watch_socket(mysql_get_socket(handle));
    }

private:
    void configure() override {
        mariadb_ = mariadb_connection(mysql_handle(session())) != 0;
        if (mariadb_) use_dialect(mariadb_dialect());
        // A server's defaults may be anything. MySQL cannot wait for a row less than a second.
        session() << fmt::format(
            "SET autocommit = 1, sql_mode = "
            "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,PIPES_AS_CONCAT',"
            " sql_safe_updates = 0, sql_select_limit = 18446744073709551615,"
            " innodb_lock_wait_timeout = {}, lock_wait_timeout = 30",
            mariadb_ ? 0 : 1);
        session() << "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
    }

    void enter(const std::function<void()>& call, Instant /*deadline*/,
               const Query* /*query*/) override {
        std::optional<NoSigpipe> quiet;
        if (tls_) quiet.emplace();
        call();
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

    std::int64_t reported() override {
        return static_cast<std::int64_t>(mysql_insert_id(mysql_handle(session())));
    }

    bool tls_;
    bool mariadb_ = false;
};

class MysqlDatabase final : public Database {
public:
    explicit MysqlDatabase(mysql::Target target) : target_{std::move(target)} { start_driver(); }

    [[nodiscard]] std::unique_ptr<Connection> connect() const override {
        return std::make_unique<MysqlConnection>(target_);
    }
    [[nodiscard]] std::string describe() const override { return target_.description(); }
    [[nodiscard]] const Dialect& dialect() const override { return mysql_dialect(); }
    [[nodiscard]] bool in_transaction(soci::session& sql) const override {
        if (!is_session_of(sql, "mysql")) return false;
        const auto status = mysql_handle(sql)->server_status;
        return (status & SERVER_STATUS_IN_TRANS) != 0 || (status & SERVER_STATUS_AUTOCOMMIT) == 0;
    }

private:
    mysql::Target target_;
};

}  // namespace

std::unique_ptr<Database> mysql_database(std::string_view address, Duration timeout) {
    return std::make_unique<MysqlDatabase>(mysql::parse_url(address, timeout));
}

}  // namespace caslock::store
