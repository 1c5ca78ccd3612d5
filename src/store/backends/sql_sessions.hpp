#pragma once

#include "store/connection/executor.hpp"

namespace caslock::store {

/// Finds the SQL sessions that hold or await locks through the PostgreSQL functions. Safety rests
/// on their trigger, not on this. Thread-safe.
///
/// A look asks for sessions whenever the functions are installed. A read for a write asks only if
/// this client has just met one, so locks that no session uses cost no further statement.
class SqlSessions {
public:
    SqlSessions(Executor& executor, const Dialect& dialect)
        : executor_{executor}, may_exist_{dialect.replace({Op::sessions}).has_value()} {}

    /// Fills in Snapshot::sessions.
    void add_to(std::span<Snapshot> rows, Access access, Call call);
    /// See Store::sessions().
    std::vector<Snapshot> all(Call call);
    /// See Store::change_functions().
    void change_functions(FunctionsChange change, Call call);
    /// Adds to Store::examine().
    void examine(Examination& found, Call call);

private:
    /// Whether a pooler lends the server's session behind `own` to other clients.
    bool is_shared(Connection& own, Call call);
    bool installed(Call call);
    /// Of one name, or with an empty one of all.
    std::vector<Snapshot> find(std::string_view name, Call call);

    Executor& executor_;
    std::atomic<bool> may_exist_;
    std::atomic<bool> installed_ = false;
    std::atomic<Instant> missing_until_{};
    std::atomic<Instant> last_found_{};
};

}  // namespace caslock::store
