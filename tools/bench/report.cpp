#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace bench {

double Series::value() const {
    const Spread all = spread(samples);
    return worst ? all.max : all.median;
}

bool Target::met() const {
    if (!std::isfinite(measured)) return false;
    switch (bound) {
        case Bound::none:
            return true;
        case Bound::at_least:
            return measured >= limit;
        case Bound::above:
            return measured > limit;
        case Bound::at_most:
            return measured <= limit;
    }
    return false;
}

void Section::add(std::string_view backend, std::string_view contender, const Metric& metric,
                  double sample) {
    if (std::isnan(sample)) return;
    if (const Series* known = find(backend, contender, metric.name)) {
        series[static_cast<std::size_t>(known - series.data())].samples.push_back(sample);
    } else {
        series.push_back({std::string{backend},
                          std::string{contender},
                          std::string{metric.name},
                          metric.worst,
                          {sample}});
    }
}

const Series* Section::find(std::string_view backend, std::string_view contender,
                            std::string_view metric) const {
    const auto found = std::find_if(series.begin(), series.end(), [&](const Series& one) {
        return one.backend == backend && one.contender == contender && one.metric == metric;
    });
    return found == series.end() ? nullptr : &*found;
}

double Section::value(std::string_view backend, std::string_view contender,
                      const Metric& metric) const {
    const Series* found = find(backend, contender, metric.name);
    return found != nullptr ? found->value() : std::numeric_limits<double>::quiet_NaN();
}

std::vector<std::string> Section::distinct(std::string Series::*field) const {
    std::vector<std::string> values;
    for (const Series& one : series) {
        if (std::count(values.begin(), values.end(), one.*field) == 0) values.push_back(one.*field);
    }
    return values;
}

void Report::merge(const Report& later) {
    for (const Section& newer : later.sections) {
        std::erase_if(sections, [&](const Section& old) { return old.scenario == newer.scenario; });
    }
    if (sections.empty()) conditions.clear();
    sections.insert(sections.end(), later.sections.begin(), later.sections.end());
    for (const std::string& condition : later.conditions) {
        if (std::count(conditions.begin(), conditions.end(), condition) == 0)
            conditions.push_back(condition);
    }
}

std::vector<std::string> Report::failures() const {
    std::vector<std::string> all;
    for (const Section& section : sections) {
        for (const std::string& failure : section.failures) {
            all.push_back(fmt::format("{}: {}", section.title, failure));
        }
    }
    return all;
}

std::string figure(double value) {
    if (!std::isfinite(value)) return "none";
    const double rounded = std::stod(fmt::format("{:.3g}", value));
    if (std::abs(rounded) < 1000) return fmt::format("{}", rounded);
    return fmt::format("{}", fmt::group_digits(std::llround(rounded)));
}

}  // namespace bench
