#include "store/sql/queries.hpp"

#include "rules/claims_codec.hpp"
#include "store/sql/run_queries.hpp"
#include "store/sql/window.hpp"

#include <fmt/format.h>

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

// Parts that several queries share. They are not static strings, since a static Client may compose
// its release during exit.

constexpr std::string_view raise_version = "version = @greatest(@version + 1, @now)";
constexpr std::string_view no_shared_holder = R"(@find(claims, '"s":') = 0)";
constexpr std::string_view in_window =
    "name >= :first AND name <= :last AND substr(name, 1, length(:prefix)) = :prefix";

// Where several clocks judge a lease, it lasts longer in the table than for its holder.
constexpr std::string_view lease_end = "@now + :lease + :skew";

// The token comes first, since MySQL's assignments see those before them.
std::string grant_exclusive_columns() {
    return fmt::format(
        "token = @report(@greatest(@version + 1, @now)), {}, gmt_modified = @now, state = 'held',"
        " grant_id = :id, owner = :owner, note = :note, acquired_at = @now,"
        " expires_at = {}, hold_until = 0",
        raise_version, lease_end);
}

// A damaged version must not overflow, and so fail a whole batch.
std::string version_in_range() {
    return fmt::format("version BETWEEN 0 AND {}", rules::number_limit - 2);
}

std::string held_by_id() {
    return "grant_id = :id AND state = 'held' AND expires_at > @clock AND " + version_in_range();
}

std::string fast_grant_allowed() {
    return fmt::format(
        "state = 'free' AND expires_at <= @now AND version >= 0 AND version < @now + {}"
        " AND @clock < :deadline",
        max_version_lead.count());
}

std::string amendment_allowed() {
    return "yield_until <= @now AND @clock < :latest AND @clock < :deadline AND " +
           version_in_range();
}

// Each expiry is in the DELETE itself, so a row that was just used again is never deleted, and the
// next row of that name starts with a higher version.
std::string idle_among(std::string_view names) {
    return fmt::format(
        "{} AND state IN ('free', 'revoked') AND claims = '' AND version < @now - :retention"
        " AND expires_at < @now - :retention AND claims_until < @now - :retention AND {}",
        names, version_in_range());
}

std::string head_id() {
    return fmt::format("substr(claims, {}, {})", rules::head_id_position, rules::id_length);
}

// Each ends in a brace.
std::string count_claims(std::string_view text) {
    return fmt::format("@length({0}) - @length(replace({0}, '}}', ''))", text);
}

// Gives each query as an SQL template, whose marks compose() fills in.
class Templates {
public:
    Templates(Query query, const Dialect& dialect) : query_{query}, dialect_{dialect} {
        for (auto input : inputs_of(query.op)) {
            if (!query.long_text) input.max_bytes = std::min(input.max_bytes, short_text_bytes);
            inputs_.push_back(input);
        }
    }

    Sql acquire() const {
        return update(
            grant_exclusive_columns(),
            fast_grant_allowed() + " AND claims = '' AND yield_until <= @now AND grant_id <> :id");
    }

    // MySQL 5.7 can give `claims` no default.
    Sql insert_held() const {
        return insert(
            "name, token, version, gmt_modified, state, grant_id, owner, note, acquired_at,"
            " expires_at, claims",
            fmt::format(
                ":name, @report(@now), @now, @now, 'held', :id, :owner, :note, @now, {}, ''",
                lease_end));
    }

    Sql insert_free() const {
        return insert("name, version, gmt_modified, claims", ":name, @now, @now, ''");
    }

    Sql renew() const {
        const auto set =
            fmt::format("{}, gmt_modified = @report(@now), expires_at = @greatest(expires_at, {})",
                        raise_version, lease_end);
        return update(set, held_by_id());
    }

    Sql release() const {
        const auto set = fmt::format(
            "{}, gmt_modified = @now, state = 'free', expires_at = @least(expires_at, hold_until)",
            raise_version);
        return update(set, held_by_id(), head_id());
    }

    // One that came late could leave a claim for a request that has ended.
    Sql enqueue() const {
        const auto where = fmt::format(
            "@clock < :latest AND grant_id <> :id AND @find(claims, :id) = 0 AND {}"
            " AND {} BETWEEN 1 AND {} AND yield_until <= @now AND {}",
            no_shared_holder, count_claims("claims"), max_queue_length - 1, version_in_range());
        return update(append_claim(), where);
    }

    // The first brace ends the head's claim. MySQL may show the new claims to claims_until.
    Sql take_turn() const {
        constexpr std::string_view head_is_last = "substr(claims, @find(claims, '}') + 1, 1) = ']'";
        const auto set = fmt::format(
            "{0}, claims_until = CASE WHEN claims = '' OR ({1} = :id AND {2}) THEN 0"
            " ELSE claims_until END,"
            " claims = CASE WHEN {2} THEN '' ELSE {3} END",
            grant_exclusive_columns(), head_id(), head_is_last,
            dialect_.concat({"'['", "substr(claims, @find(claims, '}') + 2)"}));
        return update(set, fmt::format("{} AND {} = :id AND {}", fast_grant_allowed(), head_id(),
                                       no_shared_holder));
    }

    // The lock is as it was, so gmt_modified stays: the head's turn is counted from it.
    Sql reserve() const {
        return update(fmt::format("{}, yield_until = @now + :duration", raise_version),
                      fmt::format("yield_until NOT BETWEEN @now + 1 AND @now + {} AND {}",
                                  max_reservation.count(), version_in_range()));
    }

    Sql swap_row() const {
        return update(
            "version = @report(@greatest(:next, @now)), gmt_modified = @now, state = :state,"
            " grant_id = :id, owner = :owner, note = :note, token = :token,"
            " acquired_at = :since, expires_at = :expiry, hold_until = :hold,"
            " claims = :claims, claims_until = :until, yield_until = :reserved",
            "version = :version AND @clock < :latest AND @clock < :deadline", ":wake");
    }

    // Waiters come first, so there is none if the first claim is a holder's.
    Sql share() const {
        constexpr std::string_view holder_is_first =
            R"(@find(claims, '"s":') BETWEEN 1 AND @find(claims, '}'))";
        constexpr std::string_view no_limit = R"(@find(replace(claims, '"l":0,', ''), '"l":') = 0)";
        const auto where = fmt::format(
            "{} AND (claims = '' OR {}) AND {} AND {} < {} AND grant_id <> :id"
            " AND @find(claims, :id) = 0 AND yield_until <= @now AND @clock < :latest",
            fast_grant_allowed(), holder_is_first, no_limit, count_claims("claims"),
            max_shared_holders);
        return update(fmt::format("{}, gmt_modified = @now", append_claim()), where);
    }

    // It frees nothing, so gmt_modified stays. A crowd that refreshes must not prolong a turn.
    Sql replace_claim() const {
        const auto set = fmt::format(
            "{}, claims = replace(claims, :before, :after),"
            " claims_until = @greatest(claims_until, :until)",
            raise_version);
        return update(set, "@find(claims, :before) > 0 AND " + amendment_allowed(), ":wake");
    }

    // A claim with no comma beside it is the only one.
    Sql remove_claim() const {
        const auto later = dialect_.concat({"','", ":before"});
        const auto first = dialect_.concat({":before", "','"});
        const auto set = fmt::format(
            "{}, gmt_modified = @now, claims = replace(replace(claims, {}, ''), {}, '')",
            raise_version, later, first);
        const auto where = fmt::format("(@find(claims, {}) > 0 OR @find(claims, {}) > 0) AND {}",
                                       later, first, amendment_allowed());
        return update(set, where, ":wake");
    }

    Sql purge() const {
        if (query_.shape == Shape::many) return {dialect_.purge(idle_among(in_window))};
        return {"DELETE FROM @table WHERE " + idle_among("name = :name")};
    }

    static Sql find_idle() {
        return {"SELECT name, @read_only FROM @table WHERE " + idle_among(in_window), "tr"};
    }

    Sql find_claim() const {
        const auto ahead = fmt::format(
            fmt::runtime(dialect_.tokens(query_.capabilities).text_before), "claims", ":id");
        return {fmt::format("SELECT {} FROM @table WHERE name = :name AND @find(claims, :id) > 0",
                            count_claims(ahead)),
                "n"};
    }

    // The outer join gives the clock even when the row is missing.
    Sql read() const {
        const auto names = query_.shape == Shape::one ? "(SELECT 1) AS i" : dialect_.batch(inputs_);
        return select_rows(names + bind_inputs(" LEFT JOIN @table ON name = :name"));
    }

    Sql claimed() const {
        return select_rows("@table WHERE claims_until > 0 AND claims_until > @now");
    }

    static Sql window_end() {
        return {fmt::format("SELECT max(name) FROM (SELECT name FROM @table"
                            " WHERE name >= :first ORDER BY name LIMIT {}) AS names",
                            window_rows),
                "t"};
    }

    Sql scan() const {
        return select_rows(fmt::format(
            "@table WHERE {} AND (state <> 'free' OR expires_at > @now OR claims <> '' OR NOT ({}))"
            " ORDER BY name",
            in_window, version_in_range()));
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
    // The version comes last, since MySQL's assignments see those before them.
    std::string append_claim() const {
        const auto start =
            fmt::format("CASE WHEN claims = '' THEN '[' ELSE {} END",
                        dialect_.concat({"substr(claims, 1, length(claims) - 1)", "','"}));
        return fmt::format(
            "claims = {}, claims_until = @greatest(claims_until, :until),"
            " version = @report(@greatest(@version + 1, @now))",
            dialect_.concat({start, ":before", "@greatest(@version + 1, @now)", ":after", "']'"}));
    }

    // A batch has its inputs in columns.
    std::string bind_inputs(std::string_view text) const {
        std::string bound{text};
        if (query_.shape == Shape::one) return bound;
        for (const auto& input : inputs_) {
            bound =
                replace_all(bound, fmt::format(":{}", input.key), fmt::format("in_{}", input.key));
        }
        return bound;
    }

    Write write(std::string_view set, std::string_view where) const {
        return {query_, inputs_, bind_inputs(set), bind_inputs(where)};
    }

    Sql update(std::string_view set, std::string_view where, std::string_view wake = {}) const {
        auto change = write(set, where);
        change.wake = wake;
        return dialect_.update(change);
    }

    Sql insert(std::string_view columns, std::string_view values) const {
        auto row = write(values, "@clock < :deadline");
        row.columns = columns;
        return dialect_.insert(row);
    }

    // In the order of Column.
    Sql select_rows(std::string_view from, std::string_view as_text = "{}") const {
        std::string text = "SELECT ";
        for (const auto* column : {"name", "owner", "state", "grant_id", "note", "claims"}) {
            text += fmt::format(fmt::runtime(as_text), column) + ", ";
        }
        text += "@now";
        for (const auto* column : {"version", "gmt_modified", "token", "acquired_at", "expires_at",
                                   "hold_until", "claims_until", "yield_until"}) {
            text += ", " + dialect_.number(column);
        }
        return {fmt::format("{}, @read_only FROM {}", text, from), "ttttttcnnnnnnnnr"};
    }

    Query query_;
    const Dialect& dialect_;
    std::vector<Input> inputs_;
};

Sql sql_template(Query query, const Dialect& dialect) {
    if (auto own = dialect.replace(query)) return std::move(*own);
    const Templates templates{query, dialect};
    switch (query.op) {
        case Op::acquire:
            return templates.acquire();
        case Op::insert_held:
            return templates.insert_held();
        case Op::insert_free:
            return templates.insert_free();
        case Op::renew:
            return templates.renew();
        case Op::release:
            return templates.release();
        case Op::enqueue:
            return templates.enqueue();
        case Op::take_turn:
            return templates.take_turn();
        case Op::reserve:
            return templates.reserve();
        case Op::swap:
            return templates.swap_row();
        case Op::share:
            return templates.share();
        case Op::replace_claim:
            return templates.replace_claim();
        case Op::remove_claim:
            return templates.remove_claim();
        case Op::purge:
            return templates.purge();
        case Op::fence_lock:
            return templates.fence_lock();
        case Op::find_claim:
            return templates.find_claim();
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
        case Op::last_successes:
        case Op::insert_run:
        case Op::end_run:
        case Op::trim_runs:
            return run_template(query.op);
        case Op::find_obstacle:
        case Op::find_tables:
        case Op::has_functions:
        case Op::sessions:
        case Op::has_runs:
            break;
    }
    return {};
}

}  // namespace

std::string Dialect::concat(std::initializer_list<std::string_view> parts) const {
    return fmt::format("{}", fmt::join(parts, " || "));
}

std::span<const Input> inputs_of(Op op) {
    const std::span all{step_inputs};
    if (op == Op::acquire || op == Op::insert_held) return all;
    return all.first(op == Op::renew ? 3 : op == Op::release ? 2 : 1);
}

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
    fill("@version", "version");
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
