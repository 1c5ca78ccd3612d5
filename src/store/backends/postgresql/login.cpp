#include "store/backends/postgresql/login.hpp"

#include "base/text.hpp"
#include "store/backends/postgresql/stand_in.hpp"
#include "store/connection/connection.hpp"

#include <poll.h>

#include <clocale>
#include <utility>

namespace caslock::store::postgresql {
namespace {

constexpr int diagnosis_step_ms = 2000;

// libpq's own messages have no code, so this thread gets them in English.
class Untranslated {
public:
    Untranslated() = default;
    Untranslated(const Untranslated&) = delete;
    ~Untranslated() { freelocale(uselocale(before_)); }

private:
    locale_t before_ = uselocale(newlocale(LC_ALL_MASK, "C", nullptr));
};

// A server may speak any language, and a connect that waits cannot be told to keep the SQLSTATE.
// So this tries once more, and returns libpq's message with codes in place of the server's words.
// Nothing if it got in this time.
std::optional<std::string> error_codes(const std::string& connection_string) {
    const std::unique_ptr<PGconn, void (*)(PGconn*)> handle{
        PQconnectStart(connection_string.c_str()), PQfinish};
    PQsetErrorVerbosity(handle.get(), PQERRORS_SQLSTATE);
    PQsetNoticeProcessor(
        handle.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
    for (auto wants = PGRES_POLLING_WRITING;
         wants == PGRES_POLLING_WRITING || wants == PGRES_POLLING_READING;
         wants = PQconnectPoll(handle.get())) {
        pollfd socket{PQsocket(handle.get()),
                      wants == PGRES_POLLING_READING ? short{POLLIN} : short{POLLOUT}, 0};
        if (socket.fd < 0 || poll(&socket, 1, diagnosis_step_ms) <= 0) break;
    }
    if (PQstatus(handle.get()) == CONNECTION_OK) return std::nullopt;
    return PQerrorMessage(handle.get());
}

// What is not known to be final is tried again.
Fault diagnose(const soci::soci_error& error, const std::string& connection_string) {
    // A server's English for 53300, and PgBouncer's, which has no code of its own.
    if (mentions(error, {"too many clients", "too many connections", "remaining connection slots",
                         "no more connections allowed"})) {
        return Fault::too_many_clients;
    }
    // libpq's words, PgBouncer's, and the commonest of a server's, which saves a failed login.
    if (mentions(error,
                 {"authentication failed", "authentication method", "no password", "does not exist",
                  "pg_hba.conf", "certificate", "private key", "does not support SSL",
                  "channel binding", "invalid value", "invalid ssl", "invalid port",
                  "invalid integer", "invalid gssencmode", "invalid channel_binding",
                  "invalid target_session_attrs", "could not match", "definition of service",
                  "service file", "no such database", "no such user", "unsupported startup",
                  // openGauss's. It locks an account after ten failures.
                  "login denied", "account has been locked", "SASL authentication"})) {
        return Fault::refused;
    }
    // Two blanks follow the severity of a server's message.
    if (error.get_error_message().find(":  ") == std::string::npos) return Fault::unavailable;
    const auto codes = error_codes(connection_string);
    if (!codes) return Fault::contended;
    const std::runtime_error coded{*codes};
    if (mentions(coded, {": 53300"})) return Fault::too_many_clients;
    // The login, the database, a privilege or an unknown setting, and a setting's value.
    return mentions(coded, {": 28", ": 3D000", ": 42", ": 22023"}) ? Fault::refused
                                                                   : Fault::unavailable;
}

void open(soci::session& sql, const std::string& connection_string) {
    if (!open_on_stand_in(sql)) return sql.open(soci::postgresql, connection_string);
    auto* handle = PQconnectdb(connection_string.c_str());
    PQfinish(std::exchange(libpq_handle(sql), handle));
    if (PQstatus(handle) != CONNECTION_OK) throw soci::soci_error{PQerrorMessage(handle)};
}

}  // namespace

void log_in(soci::session& sql, const Target& target) {
    const Untranslated english;
    try {
        open(sql, target.connection_string);
    } catch (const soci::soci_error& error) {
        if (mentions(error, {"none of the server's SASL", "authentication method 1"})) {
            throw Failure{Fault::refused,
                          message_of(error) +
                              "; on openGauss, set password_encryption_type to 1, then set the "
                              "password again, and give the method md5 in pg_hba.conf"};
        }
        throw Failure{diagnose(error, target.connection_string), message_of(error)};
    }
}

}  // namespace caslock::store::postgresql
