#include "store/backends/postgresql/cancel.hpp"

#include "base/random.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>

namespace caslock::store::postgresql {

Cancel cancel_by_request(PGconn* handle) {
    return [key = std::shared_ptr<PGcancel>{PQgetCancel(handle), PQfreeCancel}](int /*socket*/) {
        std::array<char, 256> error{};
        PQcancel(key.get(), error.data(), error.size());
    };
}

Cancel cancel_by_statement(std::string connection_string, const std::string& mark) {
    auto text = fmt::format(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity"
        " WHERE state = 'active' AND strpos(query, '{}') = 1",
        mark);
    return [login = std::move(connection_string), sql = std::move(text)](int socket) {
        const std::unique_ptr<PGconn, void (*)(PGconn*)> handle{PQconnectdb(login.c_str()),
                                                                PQfinish};
        PQsetNoticeProcessor(
            handle.get(), [](void* /*context*/, const char* /*notice*/) {}, nullptr);
        // The pooler then gives that backend to no other client, and has room for this one.
        shutdown(socket, SHUT_RDWR);
        PQclear(PQexec(handle.get(), sql.c_str()));
    };
}

std::string new_statement_mark() {
    return fmt::format("/* caslock {:016x} */ ", detail::random_bits());
}

}  // namespace caslock::store::postgresql
