#pragma once

#include "base/export.hpp"

#include <string>
#include <string_view>

namespace caslock::store {

struct CASLOCK_FOR_DRIVERS TableName {
    std::string schema{};  ///< Empty for the session's own.
    std::string name{};

    /// For messages. It can be given back as the table's option.
    [[nodiscard]] std::string shown() const;
    /// The table, or with a suffix an object beside it, in the quotes of a dialect.
    [[nodiscard]] std::string as_sql(char quote, std::string_view suffix = {}) const;
    bool operator==(const TableName&) const = default;
};

/// How a database reads the name of a schema that has no quotes.
enum class Schemas { none, folded, exact };

/// Reads NAME or SCHEMA.NAME. Throws Error `invalid`.
TableName parse_table_name(std::string_view text, Schemas schemas);
/// Reads the SCHEMA of that.
CASLOCK_FOR_DRIVERS std::string parse_schema_name(std::string_view text, Schemas schemas);

}  // namespace caslock::store
