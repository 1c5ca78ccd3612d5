// How the programs of rules/routines.hpp are spelled in one server's procedural SQL.
#pragma once

#include "rules/routines.hpp"

namespace caslock::store {

/// Each is a format string, or a piece of SQL.
struct Language {
    std::string_view name;
    std::string_view templates;  ///< Its file in schema/routines.
    char quote;

    std::string_view text_parameter, id_parameter, number_parameter;  ///< Of {name}.
    std::string_view durable_parameter;  ///< Empty if a session cannot skip the wait for the disk.
    std::string_view parameter_value;    ///< Of {name}, which is at {place}.
    std::string_view text, number;       ///< The types of variables.
    std::string_view declare, set;       ///< Of a name, and then a type or a value.
    std::string_view loop, end_loop;
    std::string_view raise;  ///< Of a state and a message.

    std::string_view bytes;           ///< Of a text parameter, in UTF-8.
    std::string_view or_is_not_text;  ///< Of a text parameter: what its type lets through.
    std::string_view json;            ///< Of a text parameter.
    std::string_view hash;            ///< Of the id, or of its client's part, as base64.
    std::string_view client_of;       ///< Of the id: what stands before its first bar.
    std::string_view is_cluster;      ///< 1 if other servers may have the table too, or else 0.
    std::string_view clock;
    std::string_view concat, then, find, length;  ///< As in Dialect::SqlTokens.

    /// With the row's columns, or with the variables that they were read into.
    enum class Columns { of_table, read };
    [[nodiscard]] std::string spell(const rules::Expression& expression, Columns columns) const;
    /// A line for each statement, indented from the margin.
    [[nodiscard]] std::string spell(const std::vector<rules::Step>& steps) const;
};

/// Null if there is none of that name.
const Language* find_language(std::string_view name);

std::string variable_of(const rules::Column& column);
std::string variable_of(rules::Input input);

}  // namespace caslock::store
