#include "support/caller.hpp"

#include <fmt/format.h>
#include <soci/mysql/soci-mysql.h>
#include <soci/session.h>

namespace caslock::test {
namespace {

// SOCI does not read the further reply that a CALL has.
std::string ask_mysql(soci::session& session, const std::string& sql) {
    auto* handle = static_cast<soci::mysql_session_backend*>(session.get_backend())->conn_;
    std::string value;
    int status = mysql_real_query(handle, sql.data(), sql.size());
    for (; status == 0; status = mysql_next_result(handle)) {
        const std::unique_ptr<MYSQL_RES, void (*)(MYSQL_RES*)> result{mysql_store_result(handle),
                                                                      mysql_free_result};
        if (auto* const* row = result ? mysql_fetch_row(result.get()) : nullptr)
            value = row[0] != nullptr ? row[0] : "NULL";
    }
    if (mysql_errno(handle) == 0) return value;
    return fmt::format("error: {} {}", mysql_sqlstate(handle), mysql_error(handle));
}

}  // namespace

Caller::Caller(const std::string& url, std::string schema)
    : prefix_{schema.empty() ? "" : std::move(schema) + '.'} {
    if (url.starts_with("postgres")) {
        postgresql_.emplace(url);
    } else {
        mysql_.emplace(url);
    }
}

std::string Caller::operator()(const std::string& sql) {
    if (mysql_) return ask_mysql(mysql_->session(), sql);
    const auto value = postgresql_.value()(sql);
    return value == "t" ? "1" : value == "f" ? "0" : value;
}

std::string Caller::call(std::string_view routine, std::string_view arguments) {
    return (*this)(fmt::format("{} {}caslock_{}({})", mysql_ ? "CALL" : "SELECT", prefix_, routine,
                               arguments));
}

std::string Caller::literal(std::string_view text) const {
    std::string hex;
    for (const char byte : text) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    return mysql_ ? "_utf8mb4 X'" + hex + "'"
                  : "convert_from(decode('" + hex + "', 'hex'), 'UTF8')";
}

std::string Caller::try_acquire(std::string_view name, std::string_view id, long lease_ms) {
    return call("try_acquire",
                fmt::format("{0}, {1}, {1}, {2}", literal(name), literal(id), lease_ms));
}

std::string Caller::acquire(std::string_view name, std::string_view id, long lease_ms) {
    return call("acquire", fmt::format("{0}, {1}, {1}, {2}", literal(name), literal(id), lease_ms));
}

std::string Caller::renew(std::string_view name, std::string_view id, long lease_ms) {
    return call("renew", fmt::format("{}, {}, {}", literal(name), literal(id), lease_ms));
}

std::string Caller::release(std::string_view name, std::string_view id) {
    return call("release", fmt::format("{}, {}", literal(name), literal(id)));
}

std::string Caller::fence(std::string_view name, std::string_view id) {
    const auto answer = call("fence", fmt::format("{}, {}", literal(name), literal(id)));
    return answer.empty() ? "1" : answer;
}

bool is_token(const std::string& answer) {
    return answer.size() == 16 && answer.find_first_not_of("0123456789") == answer.npos;
}

}  // namespace caslock::test
