// Whoever asks about NAME may not know that --per-host or --once-per has made other names of it.
#pragma once

#include <caslock/admin.hpp>

namespace caslock::cli {

struct LockAndMark {
    LockInfo lock;
    LockInfo mark;
};

/// Throws as Admin::status() does.
LockAndMark status_with_mark(const Admin& admin, const std::string& name);

/// On standard error.
void point_out_related_holds(const Admin& admin, const LockAndMark& status);

/// The end of a sentence, if there are runs of NAME@HOST.
std::optional<std::string> per_host_runs(const Admin& admin, const std::string& name);

}  // namespace caslock::cli
