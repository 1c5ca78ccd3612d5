// The output of a Nagios plugin, which `check` and `doctor` are.
#pragma once

#include <caslock/alarms.hpp>

namespace caslock::cli {

/// "OK", "WARNING" or "CRITICAL".
std::string_view plugin_status(Health health);
/// Printable, and with no bar, since what follows one is performance data.
std::string plugin_text(std::string_view text);

}  // namespace caslock::cli
