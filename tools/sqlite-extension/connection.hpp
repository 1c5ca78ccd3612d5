#pragma once

#include "host.hpp"

#include <caslock/user_locks.hpp>

#include <sys/types.h>

namespace caslock::sql {

/// The arguments of caslock_connect(). What is missing comes from the environment or a default.
struct Settings {
    std::optional<std::string> url{};
    std::optional<std::string> flavour{};
    std::optional<std::string> lease{};
    std::optional<std::string> table{};

    bool operator==(const Settings&) const = default;
};

/// The lock session of one SQLite connection. SQLite lets one thread at a time use it.
class Connection {
public:
    explicit Connection(sqlite3* db) noexcept : db_{db} {}

    /// Starts a session in another store, and checks that the store answers. The settings stand
    /// even if it throws, so that later calls never lock in a store that was not meant.
    void connect(const Settings& settings);

    /// The session, started on first use and anew in the child of a fork.
    UserLocks& locks();

    /// Notes the cause of an answer, for last_error().
    std::optional<int> record(const UserLocks::Answer& answer);
    [[nodiscard]] const std::optional<Error>& last_error() const noexcept { return last_error_; }

    [[nodiscard]] sqlite3* db() const noexcept { return db_; }

private:
    struct Started {
        pid_t process;
        std::shared_ptr<Client> client;
        UserLocks locks;
    };

    void drop_inherited_session();

    sqlite3* db_;
    Settings settings_;
    std::optional<Started> session_;
    std::optional<Error> last_error_;
};

}  // namespace caslock::sql
