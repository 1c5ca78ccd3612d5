#include "store/ddl.hpp"

#include "base/text.hpp"

#include <sstream>
#include <utility>

namespace caslock::store {
namespace {

constexpr std::string_view default_table = "caslock_locks";

}  // namespace

std::string without_comments(const std::string& ddl) {
    std::istringstream lines{ddl};
    std::string text;
    for (std::string line; std::getline(lines, line);) {
        if (!detail::trim(line).starts_with("--")) text += line + '\n';
    }
    return text;
}

std::string ddl_for(std::string_view ddl, const TableName& table) {
    std::string text;
    for (auto at = ddl.find(default_table); at != ddl.npos; at = ddl.find(default_table)) {
        const auto quote = ddl[at - 1];
        const auto end = ddl.find(quote, at);
        const auto suffix = ddl.substr(at, end - at).substr(default_table.size());
        // An index is in its table's schema, and must not say so.
        const auto named = suffix == "_claimed" ? TableName{.name = table.name} : table;
        text.append(ddl.substr(0, at - 1)).append(named.as_sql(quote, suffix));
        ddl.remove_prefix(end + 1);
    }
    return text.append(ddl);
}

TableStatements statements_for(std::string_view ddl, const TableName& table) {
    std::istringstream lines{without_comments(ddl_for(ddl, table))};
    std::vector<std::string> all;
    std::string statement;
    for (std::string line; std::getline(lines, line);) {
        statement += line + '\n';
        if (line.ends_with(';')) all.push_back(std::exchange(statement, {}));
    }
    const auto view = all.end() - 2;
    return {{all.begin(), view}, *view, all.back()};
}

}  // namespace caslock::store
