// The SQLite that loaded this extension. It may be another copy than the one the library uses.
#pragma once

#include <sqlite3ext.h>

#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

SQLITE_EXTENSION_INIT3

namespace caslock::sql {

/// A failure of the host's SQLite.
class HostError : public std::runtime_error {
public:
    HostError(int code, const std::string& message) : runtime_error{message}, code_{code} {}

    [[nodiscard]] int code() const noexcept { return code_; }

private:
    int code_;
};

/// Throws HostError unless `code` is a success.
void check(sqlite3* db, int code);

/// A statement of our own on the host's connection. Failures throw HostError.
class Statement {
public:
    Statement(sqlite3* db, const std::string& sql);

    /// Whether there is another row. After the last one, it starts over.
    bool step();
    [[nodiscard]] std::string text(int column) const;

private:
    struct Finalize {
        void operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }
    };
    sqlite3* db_;
    std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// Any value as text, or nothing for NULL.
std::optional<std::string> text_of(sqlite3_value* value);

void set_text(sqlite3_context* context, std::string_view text);

/// A copy with our prefix, for SQLite to free. Null when memory is short.
char* error_message(const char* cause) noexcept;

/// Deletes an object that was handed to SQLite.
template <class Object>
void destroy(void* object) noexcept {
    const std::unique_ptr<Object> owned{static_cast<Object*>(object)};
}

/// The border to C: runs `body`, and turns what it throws into a result code and `*message`.
template <class Body>
int guarded(char** message, const Body& body) noexcept {
    const auto fail = [&](int code, const char* cause) {
        sqlite3_free(*message);
        *message = error_message(cause);
        return code;
    };
    try {
        body();
        return SQLITE_OK;
    } catch (const std::bad_alloc&) {
        return SQLITE_NOMEM;
    } catch (const HostError& error) {
        return fail(error.code(), error.what());
    } catch (const std::exception& error) {
        return fail(SQLITE_ERROR, error.what());
    } catch (...) {
        return fail(SQLITE_ERROR, "unknown failure");
    }
}

}  // namespace caslock::sql
