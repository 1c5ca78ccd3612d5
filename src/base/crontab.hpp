// The five fields of crontab(5), on clocks that know no time zone.
#pragma once

#include <cctz/civil_time.h>

#include <bitset>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace caslock::detail {

class Crontab {
public:
    /// Throws `invalid` with the reason, also if it never fires.
    explicit Crontab(std::string_view text);

    /// In small letters, and with single blanks.
    [[nodiscard]] const std::string& text() const { return text_; }

    [[nodiscard]] cctz::civil_second first_after(cctz::civil_second time) const;
    [[nodiscard]] cctz::civil_second last_before(cctz::civil_second time) const;

    /// Between two of its times of day, also across midnight.
    [[nodiscard]] std::chrono::minutes shortest_gap() const;
    /// The same, but a week if it fires once on some days and never on others.
    [[nodiscard]] std::chrono::minutes longest_gap() const;

private:
    using Values = std::bitset<60>;

    [[nodiscard]] bool fires_on(cctz::civil_day day) const;
    [[nodiscard]] std::vector<long> gaps() const;

    std::string text_;
    std::vector<long> times_;  // Minutes since midnight, in order.
    Values days_, months_, weekdays_;
    bool either_day_{};
    bool every_day_{};
};

}  // namespace caslock::detail
