#pragma once

#include "trial.hpp"

#include <fmt/format.h>

namespace bench {

/// A cost is linear if ten times the work costs at most this many times as much.
inline constexpr double linear = 15;

/// Enters caslock with all of the work and with a tenth of it, and compares the two.
class TwoSizes {
public:
    TwoSizes(Trial& trial, const Settings& settings, std::size_t full, std::string_view unit,
             const std::function<Readings(const Table&, std::size_t)>& measure)
        : trial_{&trial} {
        const auto enter = [&](std::size_t size, std::string_view purpose) {
            std::string name = fmt::format("caslock, {} {}", fmt::group_digits(size), unit);
            for (const Database& database : settings.databases) {
                const Table& table = trial.table(database, purpose);
                trial.enter(database, name, [=, &table] { return measure(table, size); });
            }
            return name;
        };
        tenth_ = enter(std::max<std::size_t>(full / 10, 1), "tenth");
        full_ = enter(full, "full");
    }

    void require(const Database& database, const Metric& metric, double most) const {
        trial_->require_at_most(database, full_, metric, most);
    }

    void require_growth(const Database& database, const Metric& metric, double most) const {
        trial_->require(
            database, fmt::format("{}: times that for a tenth", metric.name),
            trial_->value(database, full_, metric) / trial_->value(database, tenth_, metric),
            Bound::at_most, most);
    }

private:
    Trial* trial_;
    std::string tenth_;
    std::string full_;
};

}  // namespace bench
