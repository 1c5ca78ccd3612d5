// Every statement that is sent about a lock, written once for all databases. A dialect can replace
// any of them.
#pragma once

#include "store/sql/dialect.hpp"
#include "store/table_name.hpp"

namespace caslock::store {

CASLOCK_FOR_DRIVERS Sql compose(Query query, const Dialect& dialect, const TableName& table);
/// Replaces the marks that dialect.hpp lists.
std::string fill_marks(std::string sql, Capabilities capabilities, const Dialect& dialect,
                       const TableName& table);

/// For dialects: `format` with {0} as the key, {1} as the type and {2} as the place of each input,
/// joined by commas.
CASLOCK_FOR_DRIVERS std::string join_inputs(
    std::span<const rules::Input> inputs, std::string_view format,
    const std::function<std::string(const rules::Input&)>& type = {});

CASLOCK_FOR_DRIVERS std::string replace_all(std::string text, std::string_view from,
                                            std::string_view to);

}  // namespace caslock::store
