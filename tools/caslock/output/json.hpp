// Locks as JSON, for programs. Each is one line of ASCII, and so safe on a terminal.
#pragma once

#include <caslock/doctor.hpp>

namespace caslock::cli {

struct Source {
    std::string database;
    std::string table;  ///< As it was given.
    std::string schema;
};

std::string lock_json(const LockInfo& lock, const Source& source);
/// The same, with the last run if there is one.
std::string status_json(const LockInfo& lock, const std::optional<RunInfo>& last_run,
                        const Source& source);
std::string history_json(const History& history, const Source& source);
std::string jobs_json(const JobList& list, const Source& source);
std::string grant_json(const std::vector<Lock>& locks, const std::string& fence_sql);
std::string reaped_json(const Reaped& reaped);
std::string doctor_json(const DoctorReport& report);

}  // namespace caslock::cli
