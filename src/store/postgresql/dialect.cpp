#include "store/statements.hpp"

#include <fmt/core.h>
#include <soci/postgresql/soci-postgresql.h>

#include <algorithm>

namespace caslock::store {
namespace {

class Postgresql final : public Dialect {
public:
    [[nodiscard]] Words words() const override {
        // date_part is several times quicker than extract, and exact for two more centuries.
        return {.now = "CAST(date_part('epoch', statement_timestamp()) * 1000000 AS bigint)",
                .greatest = "GREATEST",
                .least = "LEAST",
                .find = "strpos",
                .report = "",
                .quote = '"',
                .share_lock = "FOR SHARE"};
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
            fmt::format(
                "INSERT INTO @table ({}) SELECT {} {}"
                " WHERE set_config('lock_timeout', '500ms', true) <> '' ON CONFLICT DO NOTHING",
                write.where, write.set,
                write.shape == Shape::many ? "FROM " + batch(write.inputs) : ""),
            write);
    }

    [[nodiscard]] std::string purge(std::string_view where) const override {
        return fmt::format(
            "DELETE FROM @table WHERE ctid = ANY (ARRAY("
            "SELECT ctid FROM @table WHERE {} FOR UPDATE SKIP LOCKED))",
            where);
    }

    [[nodiscard]] Fault classify(const std::exception& error) const override {
        const auto* native = dynamic_cast<const soci::postgresql_soci_error*>(&error);
        const auto state = native != nullptr ? native->sqlstate() : "";
        const auto is = [&](std::initializer_list<std::string_view> codes) {
            return std::ranges::any_of(codes, [&](auto code) { return state.starts_with(code); });
        };
        // The last four are how concurrent DDL fails.
        if (is({"40001", "40P01", "55P03", "23505", "42P07", "42710", "XX000"})) {
            return Fault::contended;
        }
        if (is({"42P01"})) return Fault::missing;
        if (is({"42501", "28", "3F000", "22P05"})) return Fault::refused;
        return is({"42"}) ? Fault::mismatch : Fault::unavailable;
    }

private:
    // The setting lasts for this statement only, so it passes through a pooler.
    static Sql returning(const std::string& text, const Write& write) {
        Sql sql{
            fmt::format("{} RETURNING name, version, set_config('synchronous_commit', '{}', true)",
                        text, write.durability == Durability::relaxed ? "off" : "on"),
            "tnt"};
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
