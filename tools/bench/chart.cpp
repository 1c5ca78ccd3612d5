// A grid of bar charts: a row for each charted metric and a column for each database.
#include "report.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bench {
namespace {

constexpr double margin = 16;
constexpr double label_width = 170;
constexpr double column_width = 230;
constexpr double longest_bar = 160;
constexpr double line_height = 20;

std::string caption(double x, double y, std::string_view words, std::string_view style = "") {
    std::string escaped;
    for (const char c : words) {
        escaped += c == '<' || c == '&' ? fmt::format("&#{};", int{c}) : std::string{c};
    }
    return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y + 14, style, escaped);
}

std::string bar(double x, double y, const Series& series, double scale) {
    const Spread all = spread(series.samples);
    const bool ours = series.contender.starts_with("caslock");
    return fmt::format(
               "<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='14' fill='{}'/>\n"
               "<path d='M{:.1f} {:.1f}H{:.1f}' stroke='#1f2328'/>\n",
               x, y + 3, std::max(all.median * scale, 1.0), ours ? "#2f81f7" : "#b6bec8",
               x + all.min * scale, y + 10, x + all.max * scale) +
           caption(x + all.max * scale + 5, y, figure(all.median));
}

/// Draws one row of the grid at `y`, and moves `y` below it.
std::string panel(const Section& section, const std::string& metric, double& y) {
    std::string svg =
        caption(margin, y, fmt::format("{}: {}", section.title, metric), "font-weight='bold'");
    y += line_height;
    const auto contenders = section.distinct(&Series::contender);
    const auto line = [&](std::size_t i) { return y + static_cast<double>(i + 1) * line_height; };
    for (std::size_t i = 0; i < contenders.size(); ++i)
        svg += caption(margin, line(i), contenders[i]);

    double x = margin + label_width;
    for (const auto& backend : section.distinct(&Series::backend)) {
        svg += caption(x, y, backend, "fill='#59636e'");
        double highest = 0;
        for (const Series& series : section.series) {
            if (series.backend == backend && series.metric == metric) {
                highest = std::max(highest, spread(series.samples).max);
            }
        }
        for (std::size_t i = 0; i < contenders.size(); ++i) {
            if (const Series* series = section.find(backend, contenders[i], metric)) {
                svg += bar(x, line(i), *series, highest > 0 ? longest_bar / highest : 0);
            }
        }
        x += column_width;
    }
    y = line(contenders.size()) + margin;
    return svg;
}

}  // namespace

std::string to_svg(const Report& report) {
    std::string body;
    double y = margin;
    for (const Section& section : report.sections) {
        for (const auto& metric : section.charted) body += panel(section, metric, y);
    }
    body += caption(margin, y,
                    "Bars are medians, and lines span the rounds. Each group has its own scale. "
                    "For times, shorter is better.",
                    "fill='#59636e'");
    return fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
        "font-family='sans-serif' font-size='12' fill='#1f2328'>\n"
        "<title>caslock beside other locks</title>\n"
        "<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
        2 * margin + label_width + 3 * column_width, y + line_height + margin, body);
}

}  // namespace bench
