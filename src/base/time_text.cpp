#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace caslock {
namespace {

using namespace std::chrono_literals;

struct Unit {
    Duration length;
    std::array<std::string_view, 5> names;
};

constexpr std::array<Unit, 7> units{{
    {7 * 24h, {"w", "wk", "week", "weeks"}},
    {24h, {"d", "day", "days"}},
    {1h, {"h", "hr", "hrs", "hour", "hours"}},
    {1min, {"m", "min", "mins", "minute", "minutes"}},
    {1s, {"s", "sec", "secs", "second", "seconds"}},
    {1ms, {"ms", "msec"}},
    {1us, {"us", "usec"}},
}};

std::string_view take_while(std::string_view& text, std::string_view allowed) {
    const auto taken = text.substr(0, text.find_first_not_of(allowed));
    text = detail::trim(text.substr(taken.size()));
    return taken;
}

[[noreturn]] void not_a_duration(std::string_view text) {
    detail::fail(ErrorKind::invalid,
                 "{} is not a duration: write it like 30 (seconds), 0.5, 500ms, 10m, 1h30m or 7d",
                 detail::quote(text));
}

}  // namespace

Duration parse_duration(std::string_view text) {
    const auto lower = detail::ascii_lower(detail::trim(text));
    std::string_view rest = lower;
    double total = 0;
    // Units must fall, so that a slip such as "1m30m" is not silently added up.
    const auto* allowed = units.begin();
    do {
        const auto digits = take_while(rest, "0123456789.");
        auto name = take_while(rest, "abcdefghijklmnopqrstuvwxyz");
        if (digits.size() == lower.size()) name = "s";
        double count = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
        const auto* unit = std::find_if(allowed, units.end(), [&](const Unit& candidate) {
            return std::ranges::count(candidate.names, name) > 0;
        });
        if (error != std::errc{} || end != digits.end() || name.empty() || unit == units.end()) {
            not_a_duration(text);
        }
        total += count * static_cast<double>(unit->length.count());
        allowed = unit + 1;
    } while (!rest.empty());

    if (total > static_cast<double>(max_duration.count())) {
        detail::fail(ErrorKind::invalid, "the duration {} is too long: give at most {}",
                     detail::quote(text), format_duration(max_duration));
    }
    return Duration{std::llround(total)};
}

std::string format_duration(Duration duration) {
    if (duration == forever) return "forever";
    const std::string_view sign = duration < 0us ? "-" : "";
    duration = std::chrono::abs(std::max(duration, -forever));
    if (duration == 0us) return "0s";

    // Not in weeks: "1w" for 7d22h would hide too much.
    const auto* unit = std::find_if(units.begin() + 1, units.end(),
                                    [&](const Unit& each) { return duration >= each.length; });
    const auto whole = duration / unit->length;
    const auto rest = duration % unit->length;
    if (unit->length > 1s && rest >= unit[1].length) {
        return fmt::format("{}{}{}{}{}", sign, whole, unit->names[0], rest / unit[1].length,
                           unit[1].names[0]);
    }
    if (const auto tenths = rest * 10 / unit->length; unit->length <= 1s && tenths > 0) {
        return fmt::format("{}{}.{}{}", sign, whole, tenths, unit->names[0]);
    }
    return fmt::format("{}{}{}", sign, whole, unit->names[0]);
}

std::string format_time(Time time) {
    const auto day = std::chrono::floor<std::chrono::days>(time);
    const std::chrono::year_month_day date{day};
    const std::chrono::hh_mm_ss clock{std::chrono::floor<std::chrono::milliseconds>(time - day)};
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                       clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                       clock.subseconds().count());
}

}  // namespace caslock
