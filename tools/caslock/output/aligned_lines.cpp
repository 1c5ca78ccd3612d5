#include "output/aligned_lines.hpp"

#include "output/console.hpp"

#include <utf8proc.h>

#include <algorithm>

namespace caslock::cli {
namespace {

constexpr std::size_t page_lines = 1000;
/// A longer cell pushes only its own line out of step. Nothing is ever cut short.
constexpr std::size_t max_column_width = 64;

/// In the cells of a terminal.
std::size_t display_width(std::string_view text) {
    std::size_t width = 0;
    while (!text.empty()) {
        utf8proc_int32_t code_point{};
        const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                           std::ssize(text), &code_point);
        width += static_cast<std::size_t>(utf8proc_charwidth(code_point));
        text.remove_prefix(static_cast<std::size_t>(std::max<utf8proc_ssize_t>(size, 1)));
    }
    return width;
}

}  // namespace

void AlignedLines::add(std::vector<std::string> cells) {
    widths_.resize(std::max(widths_.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) {
        const std::size_t width = display_width(cells[i]);
        if (width <= max_column_width) widths_[i] = std::max(widths_[i], width);
    }
    page_.push_back(std::move(cells));
    if (page_.size() >= page_lines) flush();
}

void AlignedLines::flush() {
    for (const auto& cells : page_) {
        std::string text;
        for (std::size_t i = 0; i < cells.size(); ++i) {
            const std::size_t width = std::min(display_width(cells[i]), widths_[i]);
            text += cells[i] + std::string(widths_[i] - width + 2, ' ');
        }
        text.erase(text.find_last_not_of(' ') + 1);
        print(text + '\n');
    }
    page_.clear();
}

}  // namespace caslock::cli
