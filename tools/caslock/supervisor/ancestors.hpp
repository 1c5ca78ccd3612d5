// What a nested `caslock` knows of the runs around it, through one environment variable.
#pragma once

#include <caslock/admin.hpp>

#include <sys/types.h>

namespace caslock::cli {

/// Tells one run from every other on this host, as a process id that is reused would not.
std::string new_mark();

/// The variable for a command that runs in `group` under `locks`, as NAME=value.
std::string ancestors_variable(pid_t group, std::string_view mark, const std::vector<Lock>& locks);

/// Whether this process is in the group that an outer run guards.
bool in_guarded_group();

/// Whether NUL-separated `variables` were handed down by the run with this mark.
bool descends_from(const std::string& mark, const std::string& variables);

/// Throws `deadlock` if an outer run holds one of `names`. The database decides, so another URL
/// for the same one makes no difference, nor does an outer run that has since ended.
void refuse_if_ancestor_holds(const Admin& admin, const std::vector<std::string>& names);

}  // namespace caslock::cli
