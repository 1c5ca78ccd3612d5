#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace bench {
namespace {

using Row = std::vector<std::string>;

std::string table(std::vector<Row> rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    Row rule;
    for (const std::size_t width : widths) rule.emplace_back(width, '-');
    rows.insert(rows.begin() + 1, rule);

    std::string text;
    for (const Row& row : rows) {
        for (std::size_t i = 0; i < row.size(); ++i) {
            text += fmt::format("| {:{}} ", row[i], widths[i]);
        }
        text += "|\n";
    }
    return text + "\n";
}

std::string cell(const Series* series) {
    if (series == nullptr) return "";
    const Spread all = spread(series->samples);
    if (series->worst || all.min == all.max) return figure(series->value());
    return fmt::format("{} ({} to {})", figure(all.median), figure(all.min), figure(all.max));
}

std::string figures(const Section& section) {
    const auto metrics = section.distinct(&Series::metric);
    std::vector<Row> rows{{"database", "contender"}};
    rows.front().insert(rows.front().end(), metrics.begin(), metrics.end());
    for (const auto& backend : section.distinct(&Series::backend)) {
        Section of_backend;
        std::copy_if(section.series.begin(), section.series.end(),
                     std::back_inserter(of_backend.series),
                     [&](const Series& one) { return one.backend == backend; });
        for (const auto& contender : of_backend.distinct(&Series::contender)) {
            Row& row = rows.emplace_back(Row{backend, contender});
            for (const auto& metric : metrics) {
                row.push_back(cell(section.find(backend, contender, metric)));
            }
        }
    }
    return table(rows);
}

std::string_view sign(Bound bound) {
    if (bound == Bound::above) return ">";
    return bound == Bound::at_least ? ">=" : "<=";
}

std::string_view verdict(const Target& target) {
    if (!std::isfinite(target.measured)) return "NOT MEASURED";
    return target.met() ? "met" : "MISSED";
}

/// A row for each target and a column for each database.
std::string targets(const Section& section) {
    std::vector<Row> rows{{"target"}};
    for (const Target& target : section.targets) {
        if (std::count(rows[0].begin(), rows[0].end(), target.backend) == 0) {
            rows[0].push_back(target.backend);
        }
    }
    const Row header = rows[0];
    for (const Target& target : section.targets) {
        auto row = std::find_if(rows.begin(), rows.end(),
                                [&](const Row& known) { return known[0] == target.what; });
        if (row == rows.end()) row = rows.emplace(row, header.size());
        row->front() = target.what;
        const auto column = std::find(header.begin(), header.end(), target.backend);
        row->begin()[column - header.begin()] =
            fmt::format("{}: {} ({} {})", verdict(target), figure(target.measured),
                        sign(target.bound), target.limit);
    }
    return table(rows);
}

}  // namespace

std::string to_markdown(const Report& report) {
    std::string text;
    for (const auto& condition : report.conditions) text += fmt::format("- {}\n", condition);
    text += "\n";

    std::size_t met = 0;
    std::vector<Row> missed{{"work", "database", "target", "measured", "wanted"}};
    for (const Section& section : report.sections) {
        text += fmt::format("### {}\n\n{}", section.title, figures(section));
        if (!section.targets.empty()) text += targets(section);
        for (const Target& target : section.targets) {
            if (target.met()) {
                ++met;
            } else {
                missed.push_back({section.title, target.backend, target.what,
                                  figure(target.measured),
                                  fmt::format("{} {}", sign(target.bound), target.limit)});
            }
        }
    }
    text += fmt::format("### Targets\n\n{} of {} are met.", met, met + missed.size() - 1);
    text += missed.size() > 1 ? " These are not:\n\n" + table(missed) : "\n\n";
    for (const auto& failure : report.failures) text += fmt::format("- FAILED: {}\n", failure);
    return text;
}

std::string with_figures(const std::string& page, const std::string& figures) {
    constexpr std::string_view begin = "<!-- begin figures -->";
    constexpr std::string_view end = "<!-- end figures -->";
    const std::size_t from = page.find(begin);
    const std::size_t to = page.find(end, from);
    if (to == std::string::npos) {
        throw std::runtime_error{fmt::format("the page needs the lines {} and {}", begin, end)};
    }
    return fmt::format("{}\n\n{}{}", page.substr(0, from + begin.size()), figures, page.substr(to));
}

}  // namespace bench
