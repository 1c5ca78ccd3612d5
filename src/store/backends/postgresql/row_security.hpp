// Row-level security hides rows in silence, so a lock that is held would look free.
#pragma once

#include "store/connection/connection.hpp"

namespace caslock::store::postgresql {

/// What one session knows of the policies on the lock table and on its table of runs.
class RowSecurity {
public:
    /// Throws Failure if `op` might miss a row. Before a read it asks the server, unless it did so
    /// a moment ago. A write that misses is followed by a read, and so costs no round trip.
    void require_all_rows(const Ask& ask, const TableName& table, Op op);
    /// No table of this name has it now.
    void rule_out(std::string_view name);

private:
    void look(const Ask& ask, const TableName& table);

    /// For each table that has row-level security, the commands that may miss a row.
    std::map<std::string, std::string> hindered_;
    TableName table_;
    bool in_any_schema_ = false;
    Instant next_look_{};
};

}  // namespace caslock::store::postgresql
