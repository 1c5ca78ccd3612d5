#pragma once

#include "support/database.hpp"
#include "support/psql.hpp"

#include <optional>

namespace caslock::test {

/// An application's connection to PostgreSQL, MySQL or MariaDB, which calls the lease routines.
/// Each call gives its one value, with 1 or 0 for a boolean; or "NULL"; or "error: SQLSTATE" and
/// the message.
class Caller {
public:
    /// The routines are in `schema`, or else in the URL's database.
    explicit Caller(const std::string& url, std::string schema = "");

    /// Any statement.
    std::string operator()(const std::string& sql);
    /// Takes the routine's name after caslock_, and its arguments as SQL.
    std::string call(std::string_view routine, std::string_view arguments);
    /// As SQL.
    [[nodiscard]] std::string literal(std::string_view text) const;

    // The id is also the owner.
    std::string try_acquire(std::string_view name, std::string_view id, long lease_ms = 3600000);
    std::string acquire(std::string_view name, std::string_view id, long lease_ms = 3600000);
    std::string renew(std::string_view name, std::string_view id, long lease_ms = 3600000);
    std::string release(std::string_view name, std::string_view id);
    /// "1" if it has returned.
    std::string fence(std::string_view name, std::string_view id);

private:
    std::string prefix_;
    std::optional<Psql> postgresql_;
    std::optional<Sql> mysql_;
};

/// Whether that is what a grant gives.
bool is_token(const std::string& answer);

}  // namespace caslock::test
