// Every statement that is sent about a lock, written once for all databases. A dialect can replace
// any of them.
#pragma once

#include "store/sql/dialect.hpp"
#include "store/table_name.hpp"

namespace caslock::store {

/// The order of the columns that reads return.
enum class Column : std::size_t {
    name,
    owner,
    state,
    grant_id,
    note,
    claims,
    now,
    version,
    gmt_modified,
    token,
    acquired_at,
    expires_at,
    hold_until,
    claims_until,
    yield_until,
    read_only,
};

/// The values of a Step that this statement takes.
std::span<const Input> inputs_of(Op op);

CASLOCK_FOR_DRIVERS Sql compose(Query query, const Dialect& dialect, const TableName& table);
/// Replaces the marks that dialect.hpp lists.
std::string fill_marks(std::string sql, Capabilities capabilities, const Dialect& dialect,
                       const TableName& table);

/// For dialects: `format` with {0} as the key and {1} as the type of each input, joined by commas.
CASLOCK_FOR_DRIVERS std::string join_inputs(
    std::span<const Input> inputs, std::string_view format,
    const std::function<std::string(const Input&)>& type = {});

CASLOCK_FOR_DRIVERS std::string replace_all(std::string text, std::string_view from,
                                            std::string_view to);

}  // namespace caslock::store
