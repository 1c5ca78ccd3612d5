// Locks as an aligned table, for people.
#pragma once

#include "output/aligned_lines.hpp"

#include <caslock/admin.hpp>

namespace caslock::cli {

/// Zero once the hold has ended.
Duration time_left(const HoldInfo& hold, Time now);
/// From the grant until now, or until it ended.
Duration age(const HoldInfo& hold, Time now);

/// Prints one line for each holder and waiter.
class LockTable {
public:
    /// `source` names the database and the table, for the first line.
    explicit LockTable(std::string source) : source_{std::move(source)} {}

    void add(const LockInfo& lock);
    void finish();

private:
    std::string source_;
    AlignedLines lines_;
    bool begun_{};
};

}  // namespace caslock::cli
