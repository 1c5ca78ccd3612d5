// Monitoring: a verdict on the locks of a table, and their figures for Prometheus.
//
// The memory of a call does not grow with the locks. A hold's age counts from its grant. A minimum
// hold has no age, since nobody is working under it. The mark of a job counts as no hold at all.
#pragma once

#include <caslock/admin.hpp>

namespace caslock {

/// The values are the exit codes of a Nagios plugin.
enum class Health { ok = 0, warning = 1, critical = 2 };

struct CheckOptions {
    /// Only names that begin with this.
    std::string prefix{};
    /// A hold older than this is critical.
    Duration held_longer{forever};
    /// A hold older than this is a warning.
    Duration warn_longer{forever};
    /// How many findings to keep. All of them are counted.
    std::size_t max_findings{20};
};

/// Each kind says what Finding::duration and Finding::detail hold. Later releases may add kinds.
enum class FindingKind {
    held_long,  ///< The hold's age; its owner.
    expired,    ///< How long ago a lease ran out unreleased; its owner. A warning.
    damaged,    ///< Nothing; what is wrong with the row. Critical, since nobody can take the lock.
};

struct Finding {
    Health health{};
    FindingKind kind{};
    std::string name{};
    Token token{};  ///< 0 for a damaged row.
    Duration duration{};
    std::string detail{};
};

struct CheckReport {
    Health health{};  ///< Of the worst finding.
    std::size_t critical{};
    std::size_t warnings{};
    std::vector<Finding> findings{};  ///< The worst first, then the longest.
    std::size_t holds{};              ///< Active ones.
    std::size_t waiters{};
    Duration oldest_hold{};
};

/// An expired hold stays a finding until its lock is granted again or reaped. Throws `table` if the
/// table does not exist, since a mistyped name must not look healthy.
[[nodiscard]] CASLOCK_API CheckReport check(const Admin& admin, const CheckOptions& options = {});

struct SuccessReport {
    Health health{};
    /// Since the end of the last success; nothing if none is recorded.
    std::optional<Duration> age{};
    /// One printable line: that, and how the last run went unless it was that success.
    std::string summary{};
};

/// Critical unless a success of the job `name` is recorded that ended at most `within` ago: see
/// <caslock/runs.hpp>. Throws as check() and Admin::history() do.
[[nodiscard]] CASLOCK_API SuccessReport check_success(const Admin& admin, std::string_view name,
                                                      Duration within);

struct MissedReport {
    Health health{};
    Time now{};                     ///< The database's clock at the reading.
    std::size_t jobs{};             ///< All that have a schedule or a period.
    std::vector<JobInfo> missed{};  ///< The latest first.
};

/// Critical if a job whose name begins with `prefix` has a firing that is older than `grace`, with
/// no success since. Throws as check() does.
[[nodiscard]] CASLOCK_API MissedReport check_missed(const Admin& admin, Duration grace,
                                                    std::string_view prefix = {});

struct MetricsOptions {
    /// Only names that begin with this.
    std::string prefix{};
    /// How many locks get series of their own: those with the oldest holds. As many jobs do:
    /// those that are the latest, and those whose last success is the oldest.
    std::size_t max_names{100};
};

/// Gauges in the Prometheus text format: 13 series for the table, and 3 for each of at most
/// `max_names` locks. Their `name` label is printable() of the name with its backslashes doubled.
///
/// At most `max_names` more have how late a job is, and as many the time of a job's last recorded
/// success, or 0. If this user cannot read the table of runs, a comment stands for the last.
[[nodiscard]] CASLOCK_API std::string metrics(const Admin& admin,
                                              const MetricsOptions& options = {});

}  // namespace caslock
