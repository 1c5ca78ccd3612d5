// The table of runs, beside a lock table. No statement touches both.
#pragma once

#include "store/store.hpp"

#include <caslock/runs.hpp>

namespace caslock::store {

inline constexpr int no_exit_code = -1;
/// About how many runs one statement of the reaper covers.
inline constexpr std::int64_t runs_in_a_window = 5000;

/// What a run may be told afterwards. A table of release 1.1 has no columns for these at first.
enum class RunRemark { reason, revoked_by };

inline constexpr std::size_t max_reason_bytes = 2048;
inline constexpr std::size_t max_revoker_bytes = 255;

struct RunRow {
    std::string name{};
    Token token{};
    std::string owner{};
    Duration lease{};
    Time started_at{};
    Time ended_at{};  ///< 0 while it is running.
    RunOutcome outcome{};
    int exit_code = no_exit_code;
    std::string reason{};
    std::string revoked_by{};
};

/// What the newest runs of a name say.
struct RunSummary {
    RunRow last{};
    Token success{};  ///< Of the last success, or 0.
    Time success_started_at{};
    Time success_ended_at{};
};

/// What a recorder must know once it has added a run.
struct RunCount {
    Token excess{};   ///< Of the newest run beyond `max_recorded_runs`, or 0.
    Token success{};  ///< Of the last success, or 0.
    bool has_ended{};
};

struct Pruning {
    std::string_view prefix{};
    Duration age{};
    /// A run that has not ended is kept from this token on, since it may be running.
    Token oldest_hold{};
    bool dry_run{};
};

struct Pruned {
    std::size_t count{};
    std::optional<std::string> next{};  ///< Where the next batch begins; nothing at the end.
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
    /// Adds a missing column, as insert() would the table.
    virtual void remark(std::string_view name, Token token, RunRemark what, std::string_view text,
                        Call call) = 0;
    virtual RunCount count(std::string_view name, Token own, Call call) = 0;
    /// It takes a run that has not ended for one that is running, and also for one that has failed.
    virtual Runs read(const RunsOptions& options, Call call) = 0;
    /// Of the names from `first` on that begin with `prefix`, at most `limit`, in order.
    virtual std::vector<RunSummary> summaries(std::string_view prefix, std::string_view first,
                                              std::size_t limit, Call call) = 0;
    /// Deletes the old runs of one batch of names from `first` on, but no name's last success.
    virtual Pruned prune(const Pruning& pruning, std::string_view first, Call call) = 0;
};

}  // namespace caslock::store
