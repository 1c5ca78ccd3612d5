#include "store/table_name.hpp"

#include "base/text.hpp"

namespace caslock::store {
namespace {

constexpr std::size_t max_schema_bytes = 63;
// This leaves room for the suffixes within PostgreSQL's 63 bytes.
constexpr std::size_t max_table_bytes = 48;

// What SOCI or compose() would misread inside a quoted name.
constexpr std::string_view schema_specials = "\"`':@\\";

bool is_plain_identifier(std::string_view text) {
    return !text.empty() && (text[0] < '0' || text[0] > '9') &&
           text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == text.npos;
}

}  // namespace

std::string TableName::shown() const {
    if (schema.empty()) return name;
    return (is_plain_identifier(schema) ? schema : detail::quote(schema)) + '.' + name;
}

std::string TableName::as_sql(char quote, std::string_view suffix) const {
    auto table = fmt::format("{0}{1}{2}{0}", quote, name, suffix);
    if (schema.empty()) return table;

    // PostgreSQL may find the table in a schema of any name. With its Unicode escapes, no character
    // is taken for a quote, a parameter or a mark.
    std::string escaped;
    for (const char c : schema) {
        const bool special = static_cast<unsigned char>(c) < ' ' || (c == '$' && quote == '"') ||
                             schema_specials.find(c) != schema_specials.npos;
        escaped += special ? fmt::format("\\{:04x}", static_cast<int>(c)) : std::string{c};
    }
    return fmt::format("{0}{1}{2}{1}.{3}", escaped == schema ? "" : "U&", quote, escaped, table);
}

std::string parse_schema_name(std::string_view text, Schemas schemas) {
    const auto bare = detail::unquote(text, "\"`");
    const bool quoted = bare.size() < text.size();
    // MySQL has no escapes for them.
    const std::string_view banned = schemas == Schemas::exact ? schema_specials : "\"";
    const bool valid =
        quoted ? !bare.empty() && printable(bare) == bare && bare.find_first_of(banned) == bare.npos
               : is_plain_identifier(detail::ascii_lower(bare));
    if (!valid || bare.size() > max_schema_bytes) {
        detail::fail(ErrorKind::invalid,
                     "{} is not a schema's name: in SCHEMA.NAME, give 1 to {} of a-z, 0-9 and _, "
                     "or put it in double quotes, with none of {} inside",
                     detail::quote(text), max_schema_bytes, banned);
    }
    return quoted || schemas == Schemas::exact ? std::string{bare} : detail::ascii_lower(bare);
}

TableName parse_table_name(std::string_view text, Schemas schemas) {
    text = detail::trim(text);
    const auto dot = text.rfind('.');
    TableName table{.name = detail::ascii_lower(text.substr(dot + 1))};
    if (!is_plain_identifier(table.name) || table.name.size() > max_table_bytes) {
        detail::fail(ErrorKind::invalid,
                     "{} is not a table's name: give NAME or SCHEMA.NAME, where NAME is 1 to {} of "
                     "a-z, 0-9 and _, with no digit first",
                     detail::quote(text), max_table_bytes);
    }
    if (dot == text.npos) return table;

    auto schema = parse_schema_name(text.substr(0, dot), schemas);
    if (schemas != Schemas::none) {
        table.schema = std::move(schema);
    } else if (schema != "main") {
        detail::fail(ErrorKind::invalid,
                     "an SQLite file has no schemas: name the table {}, or use another file",
                     table.name);
    }
    return table;
}

}  // namespace caslock::store
