#include <caslock/period.hpp>

#include "base/text.hpp"

#include <cctz/time_zone.h>

#include <algorithm>
#include <vector>

namespace caslock {
namespace {

using namespace std::chrono_literals;
using Second = std::chrono::sys_seconds;

constexpr Duration max_period = std::chrono::weeks{52};
constexpr Duration max_early_margin = 20s;

// Shorter periods must fit the hour or the day, or they would begin at other times each day.
std::chrono::seconds checked_length(Duration length) {
    const auto fits = [&](Duration unit, Duration whole) {
        return length % unit == 0s && whole % length == 0s;
    };
    if (length < 1min || length > max_period ||
        !(fits(1min, 1h) || fits(1h, 24h) || length % 24h == 0s)) {
        detail::fail(ErrorKind::invalid,
                     "a period cannot be {}: give minutes that divide an hour (1m, 5m, 15m), hours "
                     "that divide a day (1h, 6h), 1d to 364d, or 1w to 52w",
                     length < 0s ? "negative" : format_duration(length));
    }
    return std::chrono::floor<std::chrono::seconds>(length);
}

std::chrono::seconds checked_start(Duration start) {
    if (start < 0s || start >= std::chrono::weeks{1} || start % 1s != 0s) {
        detail::fail(ErrorKind::invalid,
                     "a period's start must be whole seconds after Monday 00:00, and below a week");
    }
    return std::chrono::floor<std::chrono::seconds>(start);
}

// In capitals after each of `separators`, and at the front.
std::string capitalised(std::string text, std::string_view separators) {
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool first = at == 0 || separators.find(text[at - 1]) != std::string_view::npos;
        if (first && text[at] >= 'a' && text[at] <= 'z') text[at] -= 'a' - 'A';
    }
    return text;
}

cctz::time_zone load_zone(std::string_view text) {
    const auto name = detail::trim(text);
    const auto lower = detail::ascii_lower(name);
    // cctz also takes paths and the host's own zone, which differ from host to host.
    const bool is_name =
        !lower.empty() && lower[0] != '/' && !lower.ends_with("localtime") &&
        lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789/_+-") == lower.npos;
    cctz::time_zone zone;
    for (const auto& spelling : {std::string{name}, capitalised(lower, "/_-"),
                                 lower == "utc" ? std::string{"UTC"} : lower}) {
        if (is_name && cctz::load_time_zone(spelling, &zone)) return zone;
    }
    detail::fail(ErrorKind::invalid,
                 "{} is not a known time zone: give a name such as Europe/Berlin or UTC, and see "
                 "that the package tzdata is installed",
                 detail::quote(text));
}

}  // namespace

struct Period::Calendar {
    std::chrono::seconds length;
    cctz::civil_second origin;
    cctz::time_zone zone;

    // The instants at which a period begins because the zone's clocks show, or skip, `shown`.
    void add_starts(cctz::civil_second shown, std::vector<Second>& starts) const {
        const auto found = zone.lookup(shown);
        const bool follows_clocks = std::chrono::abs(found.post - found.pre) >= length;
        if (found.kind == cctz::time_zone::civil_lookup::SKIPPED) {
            if (!follows_clocks) starts.push_back(found.trans);
            return;
        }
        starts.push_back(found.pre);
        if (follows_clocks) starts.push_back(found.post);
    }

    // Among them are the last one up to `time`, and the next. Those may lie beyond a change of the
    // clocks, so the offsets from before and after it are tried too.
    [[nodiscard]] std::vector<Second> starts_near(Second time) const {
        std::vector<Second> starts;
        for (const auto nearby : {time - 2 * length, time, time + 2 * length}) {
            const auto shown =
                cctz::civil_second{} + time.time_since_epoch().count() + zone.lookup(nearby).offset;
            const auto index = (shown - origin) / length.count();
            for (auto each = index - 2; each <= index + 2; ++each) {
                add_starts(origin + each * length.count(), starts);
            }
        }
        return starts;
    }
};

Period::Period(Duration length, const PeriodOptions& options)
    : calendar_{std::make_shared<Calendar>(
          Calendar{checked_length(length),
                   cctz::civil_second{1970, 1, 5} + checked_start(options.start).count(),
                   load_zone(options.time_zone)})} {}

Duration Period::length() const noexcept { return calendar_->length; }

Duration Period::early_margin() const noexcept { return std::min(length() / 10, max_early_margin); }

Interval Period::containing(Time time) const {
    Interval found{Time::min(), Time::max()};
    for (const Time start :
         calendar_->starts_near(std::chrono::floor<std::chrono::seconds>(time))) {
        if (start <= time) {
            found.begin = std::max(found.begin, start);
        } else {
            found.end = std::min(found.end, start);
        }
    }
    return found;
}

}  // namespace caslock
