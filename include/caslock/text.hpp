// Durations, times and names as people type and read them.
#pragma once

#include <caslock/types.hpp>

#include <string>
#include <string_view>

namespace caslock {

/// Reads "30" (seconds), "0.5", "500ms", "10m", "1h30m", "7d" or "2w", in any letter case and with
/// blanks between the parts. Throws `invalid` for anything else, and above `max_duration`.
[[nodiscard]] CASLOCK_API Duration parse_duration(std::string_view text);

/// The two largest units, from days down, such as "1h30m", "2.5s" or "250ms".
[[nodiscard]] CASLOCK_API std::string format_duration(Duration duration);

/// RFC 3339 in UTC, such as "2026-03-29T01:30:00.250Z".
[[nodiscard]] CASLOCK_API std::string format_time(Time time);

/// Makes any bytes safe on one line of a terminal or log: control and direction characters and
/// invalid UTF-8 become escapes such as \n, \x1b and \u202e.
[[nodiscard]] CASLOCK_API std::string printable(std::string_view text);

/// Throws `invalid` unless this is a lock's name. Every call that takes a name checks it too.
CASLOCK_API void check_name(std::string_view name);

}  // namespace caslock
