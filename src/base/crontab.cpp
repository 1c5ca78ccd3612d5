#include "base/crontab.hpp"

#include "base/text.hpp"

#include <caslock/period.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>

namespace caslock::detail {
namespace {

constexpr long minutes_in_a_day = 1440;

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"};

struct CronField {
    std::string_view what;
    std::size_t least;
    std::size_t most;
    std::span<const std::string_view> names{};  // From `least` on.
};

constexpr CronField minute_field{"minute", 0, 59};
constexpr CronField hour_field{"hour", 0, 23};
constexpr CronField day_field{"day of the month", 1, 31};
constexpr CronField month_field{"month", 1, 12, month_names};
constexpr CronField weekday_field{"day of the week", 0, 7, weekday_names};

std::vector<std::string_view> split_at(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t end = 0; end != text.npos; text.remove_prefix(end + 1)) {
        end = text.find_first_of(separators);
        parts.push_back(text.substr(0, end));
    }
    return parts;
}

std::optional<std::size_t> whole_number(std::string_view digits) {
    unsigned number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    return error == std::errc{} && end == digits.end() ? std::optional{number} : std::nullopt;
}

class CronReader {
public:
    explicit CronReader(std::string_view text) : text_{text} {}

    [[noreturn]] void refuse(std::string_view why) const {
        fail(ErrorKind::invalid, "the schedule {} {}", quote(text_), why);
    }

    [[nodiscard]] std::vector<std::string_view> fields() const {
        if (const auto lower = ascii_lower(text_);
            lower.starts_with("cron_tz=") || lower.starts_with("tz=")) {
            refuse(
                "names a time zone: give only the five fields, and the zone apart from them "
                "(--tz)");
        }
        auto words = split_at(text_.starts_with('@') ? spelled_out() : text_, " ");
        if (words.size() == 5) return words;
        refuse(fmt::format(
            "{}: give minute, hour, day of the month, month and day of the week, such as \"30 2 * "
            "* 1-5\"{}",
            text_.empty()       ? "is empty"
            : words.size() == 1 ? "has 1 field, not 5"
                                : fmt::format("has {} fields, not 5", words.size()),
            words.size() > 5 ? ", with no seconds, year, user or command" : ", in quotes"));
    }

    [[nodiscard]] std::bitset<60> values(const CronField& field, std::string_view list) const {
        std::bitset<60> found;
        for (const auto item : split_at(list, ",")) {
            const auto slash = item.find('/');
            const bool has_step = slash != item.npos;
            const auto step = has_step ? whole_number(item.substr(slash + 1)).value_or(0) : 1;
            if (step == 0) refuse(fmt::format("has {}: give a step of 1 or more", quote(item)));
            const auto [first, last] = range(field, item.substr(0, slash), has_step);
            if (const auto count = last - first + 1; step > count) {
                refuse(fmt::format(
                    "has {}, whose step is larger than its range: a step starts anew with each "
                    "range, so give at most {}, or list the times",
                    quote(item), count));
            }
            for (auto each = first; each <= last; each += step) found.set(each);
        }
        return found;
    }

private:
    [[nodiscard]] std::string_view spelled_out() const {
        const auto word = ascii_lower(text_);
        if (word == "@yearly" || word == "@annually") return "0 0 1 1 *";
        if (word == "@monthly") return "0 0 1 * *";
        if (word == "@weekly") return "0 0 * * 0";
        if (word == "@daily" || word == "@midnight") return "0 0 * * *";
        if (word == "@hourly") return "0 * * * *";
        if (word == "@reboot") {
            refuse(
                "is no time of the calendar, since each host boots at its own: give five fields");
        }
        refuse("is not known: give @hourly, @daily, @weekly, @monthly, @yearly, or five fields");
    }

    [[nodiscard]] std::pair<std::size_t, std::size_t> range(const CronField& field,
                                                            std::string_view text,
                                                            bool has_step) const {
        if (text == "*") return {field.least, field.most};
        const auto dash = text.find('-');
        const auto first = value(field, text.substr(0, dash));
        if (dash == text.npos) return {first, has_step ? field.most : first};
        auto last = value(field, text.substr(dash + 1));
        if (&field == &weekday_field && first > 0 && last == 0) last = 7;  // As in sat-sun.
        if (last < first) {
            refuse(
                fmt::format("has the range {}, which runs backwards: write it as two, with a "
                            "comma between them",
                            quote(text)));
        }
        return {first, last};
    }

    [[nodiscard]] std::size_t value(const CronField& field, std::string_view word) const {
        const auto number = whole_number(word);
        if (number && *number >= field.least && *number <= field.most) return *number;
        for (std::size_t i = 0; i < field.names.size(); ++i) {
            if (word.size() >= 3 && field.names[i].starts_with(ascii_lower(word)))
                return field.least + i;
        }
        refuse(fmt::format(
            "has {} as its {}: give *, or {} to {}{}, in lists, ranges and steps", quote(word),
            field.what, field.least, field.most,
            field.names.empty() ? "" : fmt::format(" or names like {:.3}", field.names[0])));
    }

    std::string_view text_;
};

std::string with_single_blanks(std::string_view text) {
    std::string tidy;
    for (const auto word : split_at(text, " \t\r\n")) {
        if (!word.empty()) tidy.append(tidy.empty() ? "" : " ").append(word);
    }
    return tidy;
}

long minute_of_day(cctz::civil_second time) { return time.hour() * 60L + time.minute(); }

}  // namespace

Crontab::Crontab(std::string_view text) : text_{ascii_lower(with_single_blanks(text))} {
    check_text("a schedule", text_, max_schedule_bytes);
    const auto typed = with_single_blanks(text);  // An error shows the letters as they were given.
    const CronReader reader{typed};
    const auto fields = reader.fields();
    const auto minutes = reader.values(minute_field, fields[0]);
    const auto hours = reader.values(hour_field, fields[1]);
    days_ = reader.values(day_field, fields[2]);
    months_ = reader.values(month_field, fields[3]);
    weekdays_ = reader.values(weekday_field, fields[4]);
    if (weekdays_[7]) weekdays_.set(0).reset(7);
    // As in cron, only the first character tells whether a field is restricted.
    either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
    every_day_ = days_.count() == 31 && months_.count() == 12 && weekdays_.count() == 7;
    for (std::size_t time = 0; time < minutes_in_a_day; ++time) {
        if (hours[time / 60] && minutes[time % 60]) times_.push_back(static_cast<long>(time));
    }

    // In these 28 years, each date falls on each day of the week.
    for (cctz::civil_day day{2000, 1, 1}; !fires_on(day); ++day) {
        if (day.year() == 2028) reader.refuse("never fires, since none of its months has that day");
    }
}

bool Crontab::fires_on(cctz::civil_day day) const {
    if (!months_[static_cast<std::size_t>(day.month())]) return false;
    const bool by_date = days_[static_cast<std::size_t>(day.day())];
    // cctz counts from Monday.
    const bool by_weekday = weekdays_[(static_cast<std::size_t>(cctz::get_weekday(day)) + 1) % 7];
    return either_day_ ? by_date || by_weekday : by_date && by_weekday;
}

cctz::civil_second Crontab::first_after(cctz::civil_second time) const {
    cctz::civil_day day{time};
    auto next = std::ranges::upper_bound(times_, minute_of_day(time));
    for (; next == times_.end() || !fires_on(day); ++day) next = times_.begin();
    return cctz::civil_minute{day} + *next;
}

cctz::civil_second Crontab::last_before(cctz::civil_second time) const {
    cctz::civil_day day{time - 1};
    auto next = std::ranges::upper_bound(times_, minute_of_day(time - 1));
    for (; next == times_.begin() || !fires_on(day); --day) next = times_.end();
    return cctz::civil_minute{day} + next[-1];
}

std::vector<long> Crontab::gaps() const {
    std::vector<long> gaps{times_.front() + minutes_in_a_day - times_.back()};
    for (std::size_t i = 1; i < times_.size(); ++i) gaps.push_back(times_[i] - times_[i - 1]);
    return gaps;
}

std::chrono::minutes Crontab::shortest_gap() const {
    return std::chrono::minutes{std::ranges::min(gaps())};
}

std::chrono::minutes Crontab::longest_gap() const {
    if (times_.size() == 1 && !every_day_) return std::chrono::weeks{1};
    return std::chrono::minutes{std::ranges::max(gaps())};
}

}  // namespace caslock::detail
