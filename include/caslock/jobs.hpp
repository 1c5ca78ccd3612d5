// The jobs that a table knows of, and whether they are late. Admin::jobs() lists them.
//
// try_acquire_once() keeps an entry for each job: a row of the lock table that no reaper deletes.
// So it needs no further table or privilege.
#pragma once

#include <caslock/runs.hpp>

namespace caslock {

/// This and a job's name are the name of its entry.
inline constexpr std::string_view entry_prefix = "caslock:";

/// Its text may hold control characters: see printable() in <caslock/text.hpp>.
struct JobInfo {
    std::string name{};
    /// Such as "30 2 * * 1-5" or "every 1d from 03:30". It and the zone are empty if only recorded
    /// runs show the job.
    std::string schedule{};
    std::string time_zone{};
    std::optional<Time> last_success{};  ///< When it ended.
    /// Unless that run was recorded, a loss and a crash count as `failed`.
    std::optional<RunOutcome> last_outcome{};
    /// When the next period begins. Nothing if this host does not know the zone.
    std::optional<Time> next_firing{};
    /// The oldest firing that no success has followed, if the job is late.
    std::optional<Time> late_since{};
};

struct JobList {
    Time now{};                   ///< The database's clock at the reading.
    std::vector<JobInfo> jobs{};  ///< In the byte order of their names.
};

}  // namespace caslock
