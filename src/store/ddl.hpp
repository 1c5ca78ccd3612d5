// The text of the files in schema/, made ready to be sent.
#pragma once

#include "store/table_name.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace caslock::store {

/// The same DDL, for `table` in place of the default one.
std::string ddl_for(std::string_view ddl, const TableName& table);

/// SOCI would take a quote or a colon in a comment for SQL.
std::string without_comments(const std::string& ddl);

/// The statements of a database's file, with no comments.
struct TableStatements {
    /// The lock table and its indexes. Then one each for `_meta` and its row.
    std::vector<std::string> tables;
    std::string view;
    std::string runs;
};

TableStatements statements_for(std::string_view ddl, const TableName& table);

}  // namespace caslock::store
