#include "sql_layout.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace caslock::test {
namespace {

// Wide enough for a comparison with the clock to stay on one line.
constexpr std::size_t line_width = 120;
constexpr std::size_t indent_step = 4;

using Pieces = std::vector<std::string_view>;

// The text with all that is in quotes, in parentheses or in an inner CASE hidden.
std::string outer_level(std::string_view sql) {
    std::string outer{sql};
    int depth = 0;
    int cases = 0;
    bool quoted = false;
    for (std::size_t at = 0; at < sql.size(); ++at) {
        if (sql[at] == '\'') quoted = !quoted;
        if (!quoted && sql[at] == ')') --depth;
        if (!quoted && depth == 0 && at > 0 && sql.substr(at).starts_with("CASE ")) ++cases;
        if (!quoted && cases > 0 && depth == 0 && sql.substr(at).starts_with(" END")) --cases;
        const bool parenthesis = depth == 0 && (sql[at] == '(' || sql[at] == ')');
        if (quoted || depth > 0 || (cases > 0 && !parenthesis)) outer[at] = '#';
        if (!quoted && sql[at] == '(') ++depth;
    }
    for (auto at = outer.find(" BETWEEN "); at != outer.npos;
         at = outer.find(" BETWEEN ", at + 1)) {
        outer.replace(outer.find(" AND ", at) + 1, 3, "###");
    }
    return outer;
}

// Splits at the blank with which each separator begins, or at the one after a comma.
Pieces split_outer(std::string_view sql, const Pieces& separators) {
    const auto outer = outer_level(sql);
    Pieces pieces;
    std::size_t from = 0;
    for (std::size_t at = 1; at < sql.size(); ++at) {
        const auto is_here = [&](std::string_view separator) {
            return outer.compare(at - separator.find(' '), separator.size(), separator) == 0;
        };
        if (std::ranges::none_of(separators, is_here)) continue;
        pieces.push_back(detail::trim(sql.substr(from, at - from)));
        from = at;
    }
    pieces.push_back(detail::trim(sql.substr(from)));
    return pieces;
}

std::string lay_out(std::string_view sql, std::size_t indent);

std::string line_of(std::string_view text, std::size_t indent) {
    return std::string(indent, ' ').append(text) + '\n';
}

// Assignments get a line each, and other items of a list share lines.
std::string lay_out_list(Pieces items, std::size_t indent) {
    std::string out;
    const bool fill = !items[0].starts_with("SET ");
    for (const std::string_view keyword : {"SET ", "SELECT ", "RETURNING "}) {
        if (!items[0].starts_with(keyword)) continue;
        out = line_of(detail::trim(keyword), indent);
        items[0].remove_prefix(keyword.size());
        indent += indent_step;
    }
    std::string line;
    for (const auto item : items) {
        if (!line.empty() && (!fill || indent + line.size() + 1 + item.size() >= line_width)) {
            out += lay_out(std::exchange(line, {}), indent);
        }
        line.append(line.empty() ? "" : " ").append(item);
    }
    return out + lay_out(line, indent);
}

std::string lay_out_terms(const Pieces& terms, std::size_t indent) {
    std::string out;
    for (const auto term : terms) out += lay_out(term, out.empty() ? indent : indent + indent_step);
    return out;
}

// Puts what is in the longest pair of parentheses on lines of its own.
std::string open_parentheses(std::string_view sql, std::size_t indent) {
    const auto outer = outer_level(sql);
    std::size_t first = 0;
    std::size_t length = 0;
    for (auto at = outer.find('('); at != outer.npos; at = outer.find('(', at + 1)) {
        if (const auto inside = outer.find(')', at) - at - 1; inside > length) {
            first = at + 1;
            length = inside;
        }
    }
    if (length == 0) return line_of(sql, indent);
    return line_of(sql.substr(0, first), indent) +
           lay_out(sql.substr(first, length), indent + indent_step) +
           line_of(sql.substr(first + length), indent);
}

std::string lay_out(std::string_view sql, std::size_t indent) {
    if (indent + sql.size() < line_width) return line_of(sql, indent);
    const auto clauses = split_outer(
        sql, {" SELECT ", " FROM ", " LEFT JOIN ", " STRAIGHT_JOIN ", " SET ", " WHERE ", " UNION ",
              " ORDER BY ", " LIMIT ", " FOR ", " ON CONFLICT ", " RETURNING "});
    if (clauses.size() > 1) {
        std::string out;
        for (const auto clause : clauses) out += lay_out(clause, indent);
        return out;
    }
    if (const auto items = split_outer(sql, {", "}); items.size() > 1) {
        return lay_out_list(items, indent);
    }
    for (const auto& operators :
         {Pieces{" WHEN ", " ELSE "}, Pieces{" OR "}, Pieces{" AND "}, Pieces{" || "}}) {
        if (const auto terms = split_outer(sql, operators); terms.size() > 1)
            return lay_out_terms(terms, indent);
    }
    if (const auto at = sql.find("CASE ");
        at != sql.npos && at > 0 && outer_level(sql).find("END", at) != sql.npos) {
        return line_of(detail::trim(sql.substr(0, at)), indent) +
               lay_out(sql.substr(at), indent + indent_step);
    }
    return open_parentheses(sql, indent);
}

}  // namespace

std::string lay_out_sql(std::string_view sql) { return lay_out(detail::trim(sql), 0); }

}  // namespace caslock::test
