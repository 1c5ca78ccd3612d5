// Periods of the calendar, for <caslock/once.hpp>. Nothing here reads a clock.
#pragma once

#include <caslock/error.hpp>
#include <caslock/types.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace caslock {

inline constexpr std::size_t max_schedule_bytes = 512;

/// From `begin` up to `end`, which is left out.
struct Interval {
    Time begin{};
    Time end{};

    bool operator==(const Interval&) const = default;
};

struct PeriodOptions {
    /// A name of the tz database, such as "Europe/Berlin". It is never the host's own zone, since
    /// all hosts must agree.
    std::string time_zone{"UTC"};
    /// One period begins this long after Monday 00:00 on that zone's clocks, and the others follow
    /// from it. Whole seconds, below a week.
    Duration start{};
};

/// Cuts time into periods, with no gap or overlap. Immutable, and cheap to copy.
///
/// When the zone's clocks change, a period whose start is skipped begins at the change, and one
/// whose start is repeated begins the first time. So a day has one daily period. But periods that
/// are no longer than the change follow the clocks: a day has 23 to 25 hourly periods.
class CASLOCK_API Period {
public:
    /// `length` is minutes that divide an hour, hours that divide a day, or 1 to 364 days. Several
    /// days or weeks are counted from Monday, 5 January 1970. Throws `invalid` for any other
    /// length, for an unknown zone, and for a start that is out of range.
    explicit Period(Duration length, const PeriodOptions& options = {});

    /// The same from text, in any letter case. `length` is as for parse_duration(), but not
    /// "1M", or like "day" or "hourly". `start` is "[DAY] HH:MM[:SS]", ":MM" or "DAY", where only
    /// weeks take a DAY, such as "Mon" or "Monday". If they are empty, the zone is UTC and the
    /// start is 00:00.
    [[nodiscard]] static Period parse(std::string_view length, std::string_view time_zone = {},
                                      std::string_view start = {});

    /// Periods that run from one firing of a schedule to the next. `schedule` is the five fields of
    /// crontab(5), such as "30 2 * * mon-fri", or a word such as "@daily". Throws `invalid` for
    /// anything else, for "@reboot", and if it never fires.
    ///
    /// It follows the clocks if its times of day are never further apart than the change, as those
    /// of "0 * * * *" are.
    [[nodiscard]] static Period of_schedule(std::string_view schedule,
                                            std::string_view time_zone = {});

    /// The schedule, in small letters and with single blanks. Empty for periods of one length.
    [[nodiscard]] const std::string& schedule() const noexcept;
    /// The zone, and the start, which is 0 for a schedule.
    [[nodiscard]] const PeriodOptions& options() const noexcept;

    /// Of a schedule, the shortest time between two of its times of day, or a day.
    [[nodiscard]] Duration length() const noexcept;
    /// How early a job may start and still be on time: a tenth of the length, at most 20 s.
    [[nodiscard]] Duration early_margin() const noexcept;

    [[nodiscard]] Interval containing(Time time) const;
    /// The period that a job which starts at `time` counts for.
    [[nodiscard]] Interval of_start(Time time) const { return containing(time + early_margin()); }

private:
    struct Calendar;
    CASLOCK_PRIVATE explicit Period(std::shared_ptr<const Calendar> calendar);

    std::shared_ptr<const Calendar> calendar_;
};

}  // namespace caslock
