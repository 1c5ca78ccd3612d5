// The table of runs, beside a lock table. No statement touches both.
#pragma once

#include "store/store.hpp"

#include <caslock/runs.hpp>

namespace caslock::store {

inline constexpr int no_exit_code = -1;

struct RunRow {
    Token token{};
    std::string owner{};
    Duration lease{};
    Time started_at{};
    Time ended_at{};  ///< 0 while it is running.
    RunOutcome outcome{};
    int exit_code = no_exit_code;
};

struct Runs {
    std::vector<RunRow> rows;  ///< The newest first.
    std::optional<Time> now;   ///< It may be unknown if the table is missing.
};

/// Its times count back from the call, so that the table has only the database's clock.
struct RunReport {
    std::string_view name{};
    Token token{};
    std::string_view owner{};
    Duration lease{};
    Duration since_start{};
    Duration since_end{};
    RunOutcome outcome{};
    int exit_code = no_exit_code;
};

/// Thread-safe. Every write is harmless to repeat. Only init() and insert() create the table: to
/// the others, a missing one is empty.
class RunTable {
public:
    virtual ~RunTable() = default;

    virtual void init(Call call) = 0;
    /// Returns false if a run of that name has the token already.
    virtual bool insert(const RunReport& run, Call call) = 0;
    /// Sets the end, the outcome and the exit code. Returns false unless it was running.
    virtual bool end(const RunReport& run, Call call) = 0;
    /// Deletes the runs with a token below `first`, but no success from the token `success` on.
    virtual void trim(std::string_view name, Token first, Token success, Call call) = 0;
    virtual Runs read(std::string_view name, Access access, Call call) = 0;
    /// The oldest first, after the names that have none.
    virtual std::vector<LastSuccess> last_successes(std::string_view prefix, std::size_t limit,
                                                    Call call) = 0;
};

}  // namespace caslock::store
