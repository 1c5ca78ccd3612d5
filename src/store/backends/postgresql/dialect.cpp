#include "store/backends/databases.hpp"
#include "store/sql/queries.hpp"
#include "store/sql/statement.hpp"

#include <fmt/core.h>
#include <soci/postgresql/soci-postgresql.h>

#include <algorithm>

namespace caslock::store {
namespace {

class Postgresql final : public Dialect {
public:
    [[nodiscard]] SqlTokens tokens() const override {
        // date_part is several times quicker than extract, and exact for two more centuries.
        return {.now = "CAST(date_part('epoch', statement_timestamp()) * 1000000 AS bigint)",
                .clock = "CAST(date_part('epoch', clock_timestamp()) * 1000000 AS bigint)",
                // The volatile function makes Pgpool-II send the statement to the primary.
                .read_only =
                    "CAST(current_setting('transaction_read_only') = 'on'"
                    " AND clock_timestamp() IS NOT NULL AS integer)",
                .greatest = "GREATEST",
                .least = "LEAST",
                .find = "strpos",
                .report = "",
                .quote = '"',
                .share_lock = "FOR SHARE",
                .to_hex = "encode(convert_to({}, 'UTF8'), 'hex')",
                .exact_name = "convert_from(decode(:hex, 'hex'), 'UTF8')"};
    }

    [[nodiscard]] std::string batch(std::span<const Input> inputs) const override {
        const auto type = [](const Input& input) {
            return input.max_bytes > 0 ? "text" : "bigint";
        };
        return fmt::format("json_to_recordset(CAST(:batch AS json)) AS i({})",
                           join_inputs(inputs, "in_{0} {1}", type));
    }

    [[nodiscard]] Sql update(const Write& write) const override {
        const bool many = write.shape == Shape::many;
        const auto pick = fmt::format(
            "(SELECT ctid FROM @table WHERE name = {} AND {} FOR NO KEY UPDATE SKIP LOCKED)",
            many ? "in_name" : ":name", write.where);
        const auto rows =
            many ? fmt::format("FROM {}, LATERAL {} AS picked WHERE target.ctid = picked.ctid",
                               batch(write.inputs), pick)
                 : "WHERE ctid = " + pick;
        return returning(fmt::format("UPDATE @table AS target SET {} {}", write.set, rows), write);
    }

    [[nodiscard]] Sql insert(const Write& write) const override {
        // Another transaction's insert of the same name cannot be skipped, only given up on.
        return returning(
            fmt::format("INSERT INTO @table ({}) SELECT {} {}"
                        " WHERE set_config('lock_timeout', '500ms', true) <> '' AND {}"
                        " ON CONFLICT DO NOTHING",
                        write.columns, write.set,
                        write.shape == Shape::many ? "FROM " + batch(write.inputs) : "",
                        write.where),
            write);
    }

    [[nodiscard]] std::string purge(std::string_view where) const override {
        return fmt::format(
            "DELETE FROM @table WHERE ctid = ANY (ARRAY("
            "SELECT ctid FROM @table WHERE {} FOR UPDATE SKIP LOCKED))",
            where);
    }

    [[nodiscard]] Sql find_tables() const override {
        return {
            "SELECT nspname, CASE WHEN nspname = ANY (current_schemas(false)) THEN 2 ELSE 1 END"
            " FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace"
            " WHERE relname = :table AND relpersistence <> 't' AND (pg_table_is_visible(c.oid) OR"
            " relkind = 'r' AND EXISTS (SELECT 1 FROM pg_attribute"
            " WHERE attrelid = c.oid AND attname = 'claims_until'))"
            " UNION ALL SELECT current_schema(), 0 ORDER BY 1",
            "tn"};
    }

    // Other roles' waits are hidden, but not whether any standby is connected.
    [[nodiscard]] Sql find_obstacle() const override {
        return {fmt::format(
                    "SELECT CASE WHEN row_security_active((SELECT typrelid FROM pg_type"
                    " WHERE oid = pg_typeof(CAST(NULL AS @table)))) AND NOT EXISTS"
                    " (SELECT 1 FROM @table WHERE name = :name FOR NO KEY UPDATE NOWAIT) THEN {}"
                    " WHEN current_setting('synchronous_standby_names') <> '' AND"
                    " (NOT EXISTS (SELECT 1 FROM pg_stat_replication) OR EXISTS (SELECT 1"
                    " FROM pg_stat_activity, @table AS t WHERE wait_event = 'SyncRep'"
                    " AND t.name = :name AND t.xmax = backend_xid)) THEN {} ELSE {} END",
                    static_cast<int>(Obstacle::row_security), static_cast<int>(Obstacle::standby),
                    static_cast<int>(Obstacle::none)),
                "n"};
    }

    [[nodiscard]] Fault classify(const std::exception& error) const override {
        const auto* native = dynamic_cast<const soci::postgresql_soci_error*>(&error);
        const auto state = native != nullptr ? native->sqlstate() : "";
        const auto is = [&](std::initializer_list<std::string_view> codes) {
            return std::ranges::any_of(codes, [&](auto code) { return state.starts_with(code); });
        };
        if (is({"40001", "40P01", "55P03"})) return Fault::contended;
        if (is({"23505", "42P07", "42710"})) return Fault::duplicate;
        if (is({"25006"})) return Fault::read_only;
        if (is({"53300"})) return Fault::too_many_clients;
        if (is({"42P01"})) return Fault::missing;
        if (is({"42501"}) && !mentions(error, {"row-level security"})) return Fault::denied;
        if (is({"42501", "28", "3F000", "22P05"})) return Fault::refused;
        return is({"42"}) ? Fault::mismatch : Fault::unavailable;
    }

private:
    // The settings last for this statement only, so they pass through a pooler. Only a warning
    // tells of a commit that no standby has, so that must not be filtered out.
    static Sql returning(const std::string& text, const Write& write) {
        const bool relaxed = write.durability == Durability::relaxed;
        Sql sql{fmt::format("{} RETURNING name, version, set_config('synchronous_commit',"
                            " CASE current_setting('synchronous_commit') WHEN 'remote_apply'"
                            " THEN 'remote_apply' ELSE '{}' END, true)",
                            text, relaxed ? "off" : "on"),
                "tnt"};
        if (!relaxed) sql.text += " || set_config('client_min_messages', 'warning', true)";
        if (!write.wake.empty()) {
            sql.text += fmt::format(
                ", CASE WHEN {0} <> '' THEN CAST(pg_notify('caslock_' || left({0}, {1}), {0})"
                " AS text) END",
                write.wake, rules::tag_length);
            sql.columns += 't';
        }
        return sql;
    }
};

}  // namespace

const Dialect& postgresql_dialect() {
    static const auto* const dialect = new Postgresql;  // A static Client may need it during exit.
    return *dialect;
}

}  // namespace caslock::store
