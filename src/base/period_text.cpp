// A period as people type it.
#include <caslock/period.hpp>

#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace caslock {
namespace {

constexpr std::string_view period_letters = "abcdefghijklmnopqrstuvwxyz";
constexpr Duration one_week = std::chrono::weeks{1};

std::optional<unsigned> number_below(unsigned limit, std::string_view digits) {
    unsigned number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc{} || end != digits.end() || number >= limit) return std::nullopt;
    return number;
}

Duration parse_period_length(std::string_view text) {
    const auto lower = detail::ascii_lower(detail::trim(text));
    if (lower == "week" || lower == "weekly") return one_week;
    if (lower == "day" || lower == "daily") return std::chrono::days{1};
    if (lower == "hour" || lower == "hourly") return std::chrono::hours{1};
    if (lower == "minute" || lower == "minutely") return std::chrono::minutes{1};
    if (detail::trim(text).ends_with('M')) {
        detail::fail(ErrorKind::invalid,
                     "the period {} could be meant as months: write m for minutes, or give a "
                     "schedule (--schedule) such as @monthly",
                     detail::quote(text));
    }
    try {
        return parse_duration(text);
    } catch (const Error&) {
        detail::fail(ErrorKind::invalid,
                     "{} is not a period: write it like 5m, 1h, 1d or 1w, up to 52w. For months, "
                     "years or the fields of a crontab, give a schedule (--schedule)",
                     detail::quote(text));
    }
}

// From Monday.
std::optional<Duration> parse_weekday(std::string_view word) {
    constexpr std::array<std::string_view, 7> names{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};
    const auto* found =
        std::ranges::find_if(names, [&](auto name) { return name.starts_with(word); });
    if (word.size() < 2 || found == names.end()) return std::nullopt;
    return std::chrono::days{found - names.begin()};
}

std::optional<Duration> parse_time_of_day(std::string_view text) {
    const auto colon = text.find(':');
    if (colon == text.npos) return std::nullopt;
    const auto rest = text.substr(colon + 1);
    const auto hour = colon == 0 ? 0U : number_below(24, text.substr(0, colon));
    const auto minute = number_below(60, rest.substr(0, 2));
    if (!hour || !minute || rest.size() < 2) return std::nullopt;
    const auto time = std::chrono::hours{*hour} + std::chrono::minutes{*minute};
    if (rest.size() == 2) return time;
    const auto second = number_below(60, rest.substr(3));
    if (!second || rest.size() != 5 || rest[2] != ':') return std::nullopt;
    return time + std::chrono::seconds{*second};
}

Duration parse_period_start(std::string_view text, Duration length) {
    const auto lower = detail::ascii_lower(detail::trim(text));
    const auto word = lower.substr(0, lower.find_first_not_of(period_letters));
    auto clock = std::string_view{lower}.substr(word.size());
    if (!word.empty() && clock.starts_with(',')) clock.remove_prefix(1);
    clock = detail::trim(clock);
    const auto day = word.empty() ? Duration{} : parse_weekday(word);
    const auto time = clock.empty() ? Duration{} : parse_time_of_day(clock);
    if (!day || !time) {
        detail::fail(ErrorKind::invalid,
                     "{} is not the start of a period: write it like 03:30, or for weeks like "
                     "\"Mon 03:30\", by the 24-hour clock",
                     detail::quote(text));
    }
    if (!word.empty() && length % one_week != Duration{}) {
        detail::fail(ErrorKind::invalid,
                     "the start {} names a day, but the period is {}: leave the day out, or give a "
                     "period of weeks",
                     detail::quote(text), format_duration(length));
    }
    return *day + *time;
}

}  // namespace

Period Period::parse(std::string_view length, std::string_view time_zone, std::string_view start) {
    const auto parsed = parse_period_length(length);
    PeriodOptions options{.start = parse_period_start(start, parsed)};
    if (!time_zone.empty()) options.time_zone = time_zone;
    return Period{parsed, options};
}

}  // namespace caslock
