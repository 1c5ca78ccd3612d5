// What a nested `caslock` knows of the runs around it: from one environment variable, and where
// that was dropped, as by sudo, from its line of parents.
#pragma once

#include <caslock/admin.hpp>

#include <sys/types.h>

namespace caslock::cli {

/// Unique on this host, unlike a process id, which may be reused.
std::string new_run_id();

/// The variable for a command that runs in `group` under `locks`, as NAME=value.
std::string ancestors_variable(pid_t group, std::string_view run_id,
                               const std::vector<Lock>& locks);

/// What that variable holds in every descendant of the run with this id.
std::string run_marker(std::string_view run_id);

/// Whether this process is in the group that an outer run guards.
bool in_guarded_group();

/// Throws `deadlock` if an outer run holds one of `names`. The database decides, so another URL
/// for the same one makes no difference, nor does an outer run that has since ended.
void throw_if_ancestor_holds(const Admin& admin, const std::vector<std::string>& names);

}  // namespace caslock::cli
