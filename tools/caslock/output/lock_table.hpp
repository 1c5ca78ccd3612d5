// Locks as an aligned table, for people.
#pragma once

#include <caslock/admin.hpp>

#include <array>

namespace caslock::cli {

/// Zero once the hold has ended.
Duration time_left(const HoldInfo& hold, Time now);
/// From the grant until now, or until it ended.
Duration age(const HoldInfo& hold, Time now);

/// Prints one line for each holder and waiter. It aligns a page of lines at a time, so its memory
/// is bounded; a later page may widen a column.
class LockTable {
public:
    /// `source` names the database and the table, for the first line.
    explicit LockTable(std::string source) : source_{std::move(source)} {}

    void add(const LockInfo& lock);
    void finish();

private:
    static constexpr std::size_t columns = 9;
    using Line = std::array<std::string, columns>;

    void print_page();

    std::string source_;
    std::vector<Line> page_;
    std::array<std::size_t, columns> widths_{};
    bool begun_{};
};

}  // namespace caslock::cli
