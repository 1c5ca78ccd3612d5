#include "sqlite_connection.hpp"

#include <sqlite3.h>

#include <span>
#include <stdexcept>

namespace caslock::test {
namespace {

sqlite3* open_file(const std::string& file) {
    sqlite3* db = nullptr;
    if (sqlite3_open(file.c_str(), &db) != SQLITE_OK) {
        sqlite3_close(db);
        throw std::runtime_error{"cannot open " + file};
    }
    return db;
}

int append_row(void* text, int count, char** values, char** /*names*/) {
    auto& rows = *static_cast<std::string*>(text);
    const char* joint = rows.empty() ? "" : ";";
    for (const char* value : std::span{values, static_cast<std::size_t>(count)}) {
        rows.append(joint).append(value == nullptr ? "NULL" : value);
        joint = "|";
    }
    return 0;
}

}  // namespace

SqliteConnection::SqliteConnection(const std::string& extension, const std::string& file)
    : db_{open_file(file), sqlite3_close} {
    sqlite3_enable_load_extension(handle(), 1);
    if (!extension.empty()) load(extension);
}

void SqliteConnection::load(const std::string& extension) const {
    char* message = nullptr;
    if (sqlite3_load_extension(handle(), extension.c_str(), nullptr, &message) == SQLITE_OK) return;
    const std::unique_ptr<char, void (*)(void*)> owned{message, sqlite3_free};
    throw std::runtime_error{message};
}

std::string SqliteConnection::operator()(const std::string& sql) const {
    std::string rows;
    if (sqlite3_exec(handle(), sql.c_str(), append_row, &rows, nullptr) == SQLITE_OK) return rows;
    return std::string{"error: "} + sqlite3_errmsg(handle());
}

}  // namespace caslock::test
