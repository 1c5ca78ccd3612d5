// Locks as JSON, for programs. Each is one line of ASCII, and so safe on a terminal.
#pragma once

#include <caslock/admin.hpp>

namespace caslock::cli {

std::string lock_json(const LockInfo& lock, const std::string& database, const std::string& table);
std::string reaped_json(const Reaped& reaped);

}  // namespace caslock::cli
