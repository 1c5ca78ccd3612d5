#include "store/sql/queries.hpp"

#include "store/sql/batch.hpp"
#include "store/sql/run_queries.hpp"
#include "store/sql/window.hpp"

#include <fmt/format.h>

namespace caslock::store {
namespace {

constexpr std::string_view in_window =
    "name >= :first AND name <= :last AND substr(name, 1, length(:prefix)) = :prefix";

std::string version_in_range() {
    return fmt::format("version BETWEEN 0 AND {}", rules::max_version);
}

// Each expiry is in the DELETE itself, so a row that was just used again is never deleted, and the
// next row of that name starts with a higher version.
std::string idle_among(std::string_view names) {
    return fmt::format(
        "{} AND state IN ('free', 'revoked') AND claims = '' AND version < @now - :retention"
        " AND expires_at < @now - :retention AND claims_until < @now - :retention AND {}",
        names, version_in_range());
}

// Gives each query as an SQL template, whose marks compose() fills in.
class Templates {
public:
    Templates(Query query, const Dialect& dialect) : query_{query}, dialect_{dialect} {}

    Sql edit() const {
        return query_.creates ? dialect_.insert(edit_sql()) : dialect_.update(edit_sql());
    }

    Sql find_writable() const { return dialect_.find_writable(edit_sql()); }

    Sql purge() const {
        if (query_.shape == Shape::many) return {dialect_.purge(idle_among(in_window))};
        return {"DELETE FROM @table WHERE " + idle_among("name = :name")};
    }

    static Sql find_idle() {
        return {
            fmt::format("SELECT name, @read_only FROM @table WHERE {} ORDER BY name LIMIT :limit",
                        idle_among(in_window)),
            "tr"};
    }

    // The outer join gives the clock even when the row is missing.
    Sql read() const {
        return select_rows(many() ? batch() + " LEFT JOIN @table ON name = in_name"
                                  : "(SELECT 1) AS i LEFT JOIN @table ON name = :name");
    }

    Sql claimed() const {
        return select_rows("@table WHERE claims_until > 0 AND claims_until > @now");
    }

    static Sql window_end() {
        return {
            "SELECT max(name), count(*) FROM (SELECT name FROM @table WHERE name >= :first"
            " ORDER BY name LIMIT :limit) AS names WHERE substr(name, 1, length(:prefix)) = "
            ":prefix",
            "tn"};
    }

    Sql scan() const {
        return select_rows(fmt::format(
            "@table WHERE {} AND (state <> 'free' OR expires_at > @now OR claims <> '' OR NOT ({}))"
            " ORDER BY name LIMIT {}",
            in_window, version_in_range(), page_rows));
    }

    // On a cluster, only a row that really changes conflicts with the writes of other nodes.
    Sql fence_lock() const {
        return {fmt::format("UPDATE @table SET version = version + 1 WHERE name = {} AND {}",
                            dialect_.tokens(query_.capabilities).exact_name, version_in_range())};
    }

    Sql fence_read() const {
        const auto tokens = dialect_.tokens(query_.capabilities);
        return select_rows(
            fmt::format("@table WHERE name = {} {}", tokens.exact_name,
                        query_.has(Capability::skip_locked) ? tokens.share_lock : ""),
            tokens.to_hex);
    }

    static Sql format() { return {"SELECT max(format) FROM @meta", "n"}; }
    Sql probe_table() const { return select_rows("(SELECT 1) AS i LEFT JOIN @table ON name = ''"); }
    Sql probe_whole() const {
        return select_rows(
            "(SELECT max(format) AS newest FROM @meta) AS i LEFT JOIN @table ON name = '' WHERE "
            "newest = :format");
    }
    static Sql probe_view() { return {"SELECT name FROM @view WHERE 1 = 0", "t"}; }
    static Sql clock() { return {"SELECT @now, @read_only", "cr"}; }

private:
    [[nodiscard]] bool many() const { return query_.shape == Shape::many; }
    std::string batch() const { return dialect_.batch(varying_inputs(query_), query_); }

    std::string input_sql(rules::Input input) const {
        if (many() && std::ranges::count(varying_inputs(query_), input) > 0)
            return dialect_.batch_input(input, query_);
        const auto typed =
            input.is_text ? "{}" : dialect_.tokens(query_.capabilities).number_parameter;
        return fmt::format(fmt::runtime(typed), fmt::format(":{}", input.key));
    }

    // A new row is an edit of the defaults.
    EditSql edit_sql() const {
        const rules::Spelling spelling{[&](const auto& column) {
                                           return query_.creates ? default_sql(column)
                                                                 : std::string{column.name};
                                       },
                                       [&](auto input) { return input_sql(input); }};
        const auto& assignments = query_.edit->assignments;
        EditSql sql{.query = query_,
                    .batch = many() ? batch() : "",
                    .where = to_sql(query_.edit->condition, spelling),
                    .version = to_sql(assignments.back().value, spelling)};
        std::vector<std::pair<std::string_view, std::string>> values;
        values.reserve(assignments.size());
        for (const auto& [column, value] : assignments) {
            values.emplace_back(column.name, to_sql(value, spelling));
        }
        values.back().second =
            fmt::format("@report({}{})", sql.version, dialect_.wake_up_term(sql.wake_up()));
        if (query_.creates) {
            // MySQL 5.7 can give `claims` no default.
            if (std::ranges::none_of(values, [](auto& each) { return each.first == "claims"; }))
                values.emplace_back("claims", "''");
            values.emplace_back("name", input_sql({"name", true}));
        }
        for (const auto& [column, value] : values) {
            const auto* comma = sql.set.empty() ? "" : ", ";
            sql.columns += fmt::format("{}{}", comma, column);
            sql.set +=
                query_.creates ? comma + value : fmt::format("{}{} = {}", comma, column, value);
        }
        return sql;
    }

    // As to_snapshot() takes them.
    Sql select_rows(std::string_view from, std::string_view as_text = "{}") const {
        Sql sql{"SELECT " + fmt::format(fmt::runtime(as_text), "name"), "t"};
        for (const auto& column : rules::columns) {
            const bool is_text = column.text != nullptr;
            sql.text += ", " + (is_text ? fmt::format(fmt::runtime(as_text), column.name)
                                        : dialect_.number(column.name));
            sql.columns += is_text ? 't' : 'n';
        }
        return {fmt::format("{}, @now, @read_only FROM {}", sql.text, from), sql.columns + "cr"};
    }

    Query query_;
    const Dialect& dialect_;
};

Sql sql_template(Query query, const Dialect& dialect) {
    if (auto own = dialect.replace(query)) return std::move(*own);
    const Templates templates{query, dialect};
    switch (query.op) {
        case Op::edit:
            return templates.edit();
        case Op::find_writable:
            return templates.find_writable();
        case Op::purge:
            return templates.purge();
        case Op::fence_lock:
            return templates.fence_lock();
        case Op::read:
            return templates.read();
        case Op::claimed:
            return templates.claimed();
        case Op::window_end:
            return Templates::window_end();
        case Op::scan:
            return templates.scan();
        case Op::find_idle:
            return Templates::find_idle();
        case Op::fence_read:
            return templates.fence_read();
        case Op::format:
            return Templates::format();
        case Op::probe_table:
            return templates.probe_table();
        case Op::probe_whole:
            return templates.probe_whole();
        case Op::probe_view:
            return Templates::probe_view();
        case Op::clock:
            return Templates::clock();
        case Op::read_runs:
        case Op::read_all_runs:
        case Op::count_runs:
        case Op::sum_up_runs:
        case Op::runs_window_end:
        case Op::count_old_runs:
        case Op::insert_run:
        case Op::end_run:
        case Op::set_reason:
        case Op::set_revoker:
        case Op::prune_runs:
        case Op::trim_runs:
            return run_template(query.op, query.has(Capability::batches) ? NameWalk::recursive
                                                                         : NameWalk::distinct);
        case Op::find_obstacle:
        case Op::find_tables:
        case Op::has_functions:
        case Op::sessions:
        case Op::find_routines:
        case Op::has_runs:
            break;
    }
    return {};
}

}  // namespace

Sql compose(Query query, const Dialect& dialect, const TableName& table) {
    auto sql = sql_template(query, dialect);
    sql.text = fill_marks(std::move(sql.text), query.capabilities, dialect, table);
    return sql;
}

std::string fill_marks(std::string sql, Capabilities capabilities, const Dialect& dialect,
                       const TableName& table) {
    const auto tokens = dialect.tokens(capabilities);
    const auto fill = [&](std::string_view mark, std::string_view text) {
        sql = replace_all(std::move(sql), mark, text);
    };
    fill("@concat", tokens.concat);
    fill("@then", tokens.then);
    fill("@report", capabilities.has(Capability::returning) ? tokens.report : "");
    fill("@greatest", tokens.greatest);
    fill("@find", tokens.find);
    fill("@length", tokens.length);
    fill("@least", tokens.least);
    fill("@now", tokens.now);
    fill("@clock", tokens.clock);
    fill("@read_only", tokens.read_only);
    fill("@table", table.as_sql(tokens.quote));
    fill("@meta", table.as_sql(tokens.quote, "_meta"));
    fill("@view", table.as_sql(tokens.quote, "_view"));
    fill("@runs", table.as_sql(tokens.quote, runs_suffix));
    fill("@sessions", TableName{table.schema, "caslock_sessions"}.as_sql(tokens.quote));
    return sql;
}

std::string join_inputs(std::span<const rules::Input> inputs, std::string_view format,
                        const std::function<std::string(const rules::Input&)>& type) {
    std::string list;
    for (std::size_t place = 0; const auto& input : inputs) {
        if (!list.empty()) list += ", ";
        list += fmt::format(fmt::runtime(format), input.key, type ? type(input) : "", place++);
    }
    return list;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
        text.replace(at, from.size(), to);
    }
    return text;
}

}  // namespace caslock::store
