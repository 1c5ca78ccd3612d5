#include "store/sql/queries.hpp"

#include "rules/claims_codec.hpp"
#include "store/sql/window.hpp"

#include <fmt/core.h>

#include <array>

namespace caslock::store {
namespace {

constexpr std::array<Input, 5> step_inputs{{
    {"name", max_name_bytes},
    {"id", 32},
    {"lease", 0},
    {"owner", 255},
    {"note", max_note_bytes},
}};

// Each ends in a brace.
std::string count_claims(std::string_view text) {
    return fmt::format("length({0}) - length(replace({0}, '}}', ''))", text);
}

Sql select_rows(const Dialect& dialect, std::string_view from, std::string_view as_text = "{}") {
    std::string text = "SELECT ";
    for (const auto* column : {"name", "owner", "state", "grant_id", "note", "claims"}) {
        text += fmt::format(fmt::runtime(as_text), column) + ", ";
    }
    text += "@now";
    for (const auto* column : {"version", "gmt_modified", "token", "acquired_at", "expires_at",
                               "hold_until", "claims_until", "yield_until"}) {
        text += ", " + dialect.number(column);
    }
    return {fmt::format("{}, @read_only FROM {}", text, from), "ttttttcnnnnnnnnr"};
}

Sql sql_template(Query query, const Dialect& dialect) {
    const auto declared = inputs_of(query.op);
    std::vector inputs(declared.begin(), declared.end());
    for (auto& input : inputs) {
        if (!query.long_text) input.max_bytes = std::min(input.max_bytes, short_text_bytes);
    }
    const auto bind = [&](std::string text) {
        if (query.shape == Shape::one) return text;
        for (const auto& input : inputs) {
            text =
                replace_all(text, fmt::format(":{}", input.key), fmt::format("in_{}", input.key));
        }
        return text;
    };
    const auto write = [&](const std::string& set, const std::string& where,
                           std::string_view wake = {}) {
        return Write{query.shape,
                     inputs,
                     query.durability,
                     bind(set),
                     bind(where),
                     wake,
                     is_fast_grant(query.op) || query.op == Op::enqueue || query.op == Op::swap};
    };

    const auto insert = [&](std::string_view columns, const std::string& values) {
        auto row = write(values, "@clock < :deadline");
        row.columns = columns;
        return dialect.insert(row);
    };

    // Not static, since a static Client may compose its release during exit.
    const std::string raise = "version = @greatest(@version + 1, @now)";
    const auto touch = raise + ", gmt_modified = ";

    // A damaged version must not overflow, and so fail a whole batch.
    const std::string version_in_range =
        fmt::format("version BETWEEN 0 AND {}", rules::number_limit - 2);
    const std::string held =
        "grant_id = :id AND state = 'held' AND expires_at > @clock AND " + version_in_range;
    const std::string in_window =
        "name >= :first AND name <= :last AND substr(name, 1, length(:prefix)) = :prefix";

    // Each expiry is in the DELETE itself, so a row that was just used again is never deleted, and
    // the next row of that name starts with a higher version.
    const std::string idle = in_window +
                             " AND state IN ('free', 'revoked') AND claims = ''"
                             " AND version < @now - :retention AND expires_at < @now - :retention"
                             " AND claims_until < @now - :retention AND " +
                             version_in_range;

    // The token comes first, since MySQL's assignments see those before them.
    const auto grant = "token = @report(@greatest(@version + 1, @now)), " + touch +
                       "@now, state = 'held', grant_id = :id, owner = :owner, note = :note,"
                       " acquired_at = @now, expires_at = @now + :lease, hold_until = 0";
    const auto released = fmt::format(
        "state = 'free' AND expires_at <= @now AND version >= 0 AND version < @now + {}"
        " AND @clock < :deadline",
        max_version_lead.count());
    const auto head =
        fmt::format("substr(claims, {}, {})", rules::head_id_position, rules::id_length);
    const std::string no_shared_holder = R"(@find(claims, '"s":') = 0)";

    // The version comes last, since MySQL's assignments see those before them.
    const std::string append_claim =
        "claims = substr(claims, 1, length(claims) - 1) || ',' || :before"
        " || @greatest(@version + 1, @now) || :after || ']',"
        " claims_until = @greatest(claims_until, :until),"
        " version = @report(@greatest(@version + 1, @now))";
    const auto amendable =
        "yield_until <= @now AND @clock < :latest AND @clock < :deadline AND " + version_in_range;

    switch (query.op) {
        case Op::acquire:
            return dialect.update(write(
                grant, released + " AND claims = '' AND yield_until <= @now AND grant_id <> :id"));
        case Op::take_turn:
            // The first brace ends the head's claim. MySQL may show the new claims to claims_until.
            return dialect.update(
                write(fmt::format("{0}, claims_until = CASE WHEN claims = '' OR ({1} = :id AND "
                                  "{2}) THEN 0 ELSE claims_until END,"
                                  " claims = CASE WHEN {2} THEN '' ELSE '[' || substr(claims, "
                                  "@find(claims, '}}') + 2) END",
                                  grant, head, "substr(claims, @find(claims, '}') + 1, 1) = ']'"),
                      fmt::format("{} AND {} = :id AND {}", released, head, no_shared_holder)));
        case Op::find_claim:
            return {
                fmt::format("SELECT {} FROM @table WHERE name = :name AND @find(claims, :id) > 0",
                            count_claims("substr(claims, 1, @find(claims, :id))")),
                "n"};
        case Op::insert_held:
            return insert(
                "name, token, version, gmt_modified, state, grant_id, owner, note, acquired_at,"
                " expires_at",
                ":name, @report(@now), @now, @now, 'held', :id, :owner, :note, @now, @now + "
                ":lease");
        case Op::renew:
            return dialect.update(write(
                touch + "@report(@now), expires_at = @greatest(expires_at, @now + :lease)", held));
        case Op::release:
            return dialect.update(
                write(touch + "@now, state = 'free', expires_at = @least(expires_at, hold_until)",
                      held, head));
        case Op::read:
            // The outer join gives the clock even when the row is missing.
            return select_rows(
                dialect, (query.shape == Shape::one ? "(SELECT 1) AS i" : dialect.batch(inputs)) +
                             bind(" LEFT JOIN @table ON name = :name"));
        case Op::insert_free:
            return insert("name, version, gmt_modified", ":name, @now, @now");
        case Op::enqueue:
            // One that came late could leave a claim for a request that has ended.
            return dialect.update(write(
                append_claim,
                fmt::format("@clock < :latest AND grant_id <> :id AND @find(claims, :id) = 0 AND {}"
                            " AND {} BETWEEN 1 AND {} AND yield_until <= @now AND {}",
                            no_shared_holder, count_claims("claims"), max_queue_length - 1,
                            version_in_range)));
        case Op::reserve:
            // The lock is as it was, so gmt_modified stays: the head's turn is counted from it.
            return dialect.update(
                write(raise + ", yield_until = @now + :duration",
                      fmt::format("yield_until NOT BETWEEN @now + 1 AND @now + {} AND {}",
                                  max_reservation.count(), version_in_range)));
        case Op::swap:
            return dialect.update(write(
                "version = @report(@greatest(:next, @now)), gmt_modified = @now, state = :state,"
                " grant_id = :id, owner = :owner, note = :note, token = :token,"
                " acquired_at = :since, expires_at = :expiry, hold_until = :hold,"
                " claims = :claims, claims_until = :until, yield_until = :reserved",
                "version = :version AND @clock < :latest AND @clock < :deadline", ":wake"));
        case Op::share:
            // Waiters come first, so there is none if the first claim is a holder's.
            return dialect.update(write(
                append_claim + ", gmt_modified = @now",
                fmt::format(R"({} AND @find(claims, '"s":') BETWEEN 1 AND @find(claims, '}}'))"
                            R"( AND @find(replace(claims, '"l":0,', ''), '"l":') = 0 AND {} < {})"
                            " AND grant_id <> :id AND @find(claims, :id) = 0"
                            " AND yield_until <= @now AND @clock < :latest",
                            released, count_claims("claims"), max_shared_holders)));
        case Op::replace_claim:
            return dialect.update(write(touch + "@now, claims = replace(claims, :before, :after),"
                                                " claims_until = @greatest(claims_until, :until)",
                                        "@find(claims, :before) > 0 AND " + amendable, ":wake"));
        case Op::remove_claim:
            // A claim with no comma beside it is the only one.
            return dialect.update(write(
                touch + "@now, claims = replace(replace(claims, ',' || :before, ''), :before || "
                        "',', '')",
                "(@find(claims, ',' || :before) > 0 OR @find(claims, :before || ',') > 0) AND " +
                    amendable,
                ":wake"));
        case Op::claimed:
            return select_rows(dialect, "@table WHERE claims_until > 0 AND claims_until > @now");
        case Op::window_end:
            return {fmt::format("SELECT max(name) FROM (SELECT name FROM @table"
                                " WHERE name >= :first ORDER BY name LIMIT {}) AS names",
                                window_rows),
                    "t"};
        case Op::scan:
            return select_rows(dialect, "@table WHERE " + in_window +
                                            " AND (state <> 'free' OR expires_at > @now OR"
                                            " claims <> '' OR NOT (" +
                                            version_in_range + ")) ORDER BY name");
        case Op::purge:
            return {dialect.purge(idle)};
        case Op::count_idle:
            return {"SELECT count(*), @read_only FROM @table WHERE " + idle, "nr"};
        case Op::fence_lock:
            return {"UPDATE @table SET version = version WHERE 1 = 0"};
        case Op::fence_read:
            return select_rows(dialect,
                               fmt::format("@table WHERE name = {} {}", dialect.tokens().exact_name,
                                           dialect.tokens().share_lock),
                               dialect.tokens().to_hex);
        case Op::format:
            return {"SELECT max(format) FROM @meta", "n"};
        case Op::probe_table:
            return select_rows(dialect, "(SELECT 1) AS i LEFT JOIN @table ON name = ''");
        case Op::probe_view:
            return {"SELECT name FROM @view WHERE 1 = 0", "t"};
        case Op::clock:
            return {"SELECT @now, @read_only", "cr"};
        case Op::find_tables:
            return dialect.find_tables();
        case Op::find_obstacle:
            return dialect.find_obstacle();
    }
    return {};
}

}  // namespace

std::span<const Input> inputs_of(Op op) {
    const std::span all{step_inputs};
    if (op == Op::acquire || op == Op::insert_held) return all;
    return all.first(op == Op::renew ? 3 : op == Op::release ? 2 : 1);
}

Sql compose(Query query, const Dialect& dialect, const TableName& table) {
    const auto tokens = dialect.tokens();
    auto sql = sql_template(query, dialect);
    const auto fill = [&](std::string_view mark, std::string_view text) {
        sql.text = replace_all(std::move(sql.text), mark, text);
    };
    fill("@version", "version");
    fill("@report", tokens.report);
    fill("@greatest", tokens.greatest);
    fill("@find", tokens.find);
    fill("@least", tokens.least);
    fill("@now", tokens.now);
    fill("@clock", tokens.clock);
    fill("@read_only", tokens.read_only);
    fill("@table", table.as_sql(tokens.quote));
    fill("@meta", table.as_sql(tokens.quote, "_meta"));
    fill("@view", table.as_sql(tokens.quote, "_view"));
    return sql;
}

std::string join_inputs(std::span<const Input> inputs, std::string_view format,
                        const std::function<std::string(const Input&)>& type) {
    std::string list;
    for (const auto& input : inputs) {
        if (!list.empty()) list += ", ";
        list += fmt::format(fmt::runtime(format), input.key, type ? type(input) : "");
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
