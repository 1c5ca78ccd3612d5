#include "host.hpp"

namespace caslock::sql {

void check(sqlite3* db, int code) {
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE) {
        throw HostError{code, sqlite3_errmsg(db)};
    }
}

Statement::Statement(sqlite3* db, const std::string& sql) : db_{db} {
    sqlite3_stmt* statement = nullptr;
    check(db, sqlite3_prepare_v2(db, sql.c_str(), -1, &statement, nullptr));
    statement_.reset(statement);
}

bool Statement::step() {
    const int code = sqlite3_step(statement_.get());
    check(db_, code);
    return code == SQLITE_ROW;
}

std::string Statement::text(int column) const {
    return text_of(sqlite3_column_value(statement_.get(), column)).value_or("");
}

std::optional<std::string> text_of(sqlite3_value* value) {
    if (sqlite3_value_type(value) == SQLITE_NULL) return std::nullopt;
    const auto* const text = sqlite3_value_text(value);
    if (text == nullptr) throw std::bad_alloc{};
    return std::string(text, text + sqlite3_value_bytes(value));
}

void set_text(sqlite3_context* context, std::string_view text) {
    auto* const copy = sqlite3_mprintf("%.*s", static_cast<int>(text.size()), text.data());
    if (copy == nullptr) return sqlite3_result_error_nomem(context);
    sqlite3_result_text(context, copy, -1, sqlite3_free);
}

char* error_message(const char* cause) noexcept { return sqlite3_mprintf("caslock: %s", cause); }

}  // namespace caslock::sql
