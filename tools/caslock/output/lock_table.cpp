#include "output/lock_table.hpp"

#include "output/console.hpp"

#include <caslock/text.hpp>

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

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

std::string mode_text(Mode mode, std::size_t limit) {
    return limit == 0 ? std::string{to_string(mode)} : fmt::format("{}/{}", to_string(mode), limit);
}

}  // namespace

Duration time_left(const HoldInfo& hold, Time now) {
    return hold.active ? std::max(hold.expires_at - now, Duration{}) : Duration{};
}

Duration age(const HoldInfo& hold, Time now) {
    return std::max((hold.active ? now : hold.expires_at) - hold.acquired_at, Duration{});
}

void LockTable::add(const LockInfo& lock) {
    if (!std::exchange(begun_, true)) {
        print(fmt::format("{}, at {}\n", printable(source_), format_time(lock.now)));
        page_.push_back(
            {"NAME", "STATE", "MODE", "OWNER", "SINCE", "AGE", "LEFT", "TOKEN", "NOTE"});
    }
    const std::string name = printable(lock.name);
    for (const HoldInfo& hold : lock.holds) {
        const bool has_lease = hold.active && !hold.sql_session;
        page_.push_back({name, std::string{to_string(hold.state)}, mode_text(hold.mode, hold.limit),
                         printable(hold.owner), format_time(hold.acquired_at),
                         format_duration(age(hold, lock.now)),
                         has_lease ? format_duration(time_left(hold, lock.now)) : "-",
                         hold.sql_session ? "-" : std::to_string(hold.token),
                         printable(hold.note)});
    }
    for (const WaiterInfo& waiter : lock.waiters) {
        page_.push_back({name, "waiting", mode_text(waiter.mode, waiter.limit),
                         printable(waiter.owner), format_time(waiter.since),
                         format_duration(std::max(lock.now - waiter.since, Duration{})), "-", "-",
                         ""});
    }
    if (lock.waiters.empty() &&
        std::none_of(lock.holds.begin(), lock.holds.end(), std::mem_fn(&HoldInfo::active))) {
        page_.push_back({name, lock.damage.empty() ? "free" : "damaged", "-", "-", "-", "-", "-",
                         "-", printable(lock.damage)});
    }
    if (page_.size() >= page_lines) print_page();
}

void LockTable::finish() {
    if (!begun_) print(printable(source_) + "\nNo lock is held or awaited.\n");
    print_page();
}

void LockTable::print_page() {
    for (const Line& line : page_) {
        for (std::size_t i = 0; i < columns; ++i) {
            const std::size_t width = display_width(line.at(i));
            if (width <= max_column_width) widths_.at(i) = std::max(widths_.at(i), width);
        }
    }
    for (const Line& line : page_) {
        std::string text;
        for (std::size_t i = 0; i < columns; ++i) {
            const std::size_t width = std::min(display_width(line.at(i)), widths_.at(i));
            text += line.at(i) + std::string(widths_.at(i) - width + 2, ' ');
        }
        text.erase(text.find_last_not_of(' ') + 1);
        print(text + '\n');
    }
    page_.clear();
}

}  // namespace caslock::cli
