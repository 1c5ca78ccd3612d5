// Every statement that is sent about a lock, written once for all databases.
#pragma once

#include "store/sql/dialect.hpp"
#include "store/table_name.hpp"

namespace caslock::store {

enum class Op {
    acquire,
    insert_held,
    insert_free,
    renew,
    release,
    enqueue,
    take_turn,
    reserve,
    swap,
    share,
    replace_claim,
    remove_claim,
    purge,
    fence_lock,
    find_obstacle,  // It locks a row, as writes do.
    find_claim,     // The first of those that only read.
    read,
    claimed,
    window_end,
    scan,
    count_idle,
    fence_read,
    format,
    probe_table,
    probe_view,
    clock,
    find_tables,
};

inline bool is_write(Op op) { return op < Op::find_claim; }
/// Whether it grants a lock with no condition on the version.
inline bool is_fast_grant(Op op) {
    return op == Op::acquire || op == Op::insert_held || op == Op::take_turn || op == Op::share;
}

inline constexpr std::size_t short_text_bytes = 255;

struct Query {
    Op op{};
    Shape shape = Shape::one;
    Durability durability = Durability::relaxed;
    /// Whether a batch has text above `short_text_bytes`. MariaDB sends those through a file.
    bool long_text = false;

    // NOLINTNEXTLINE(modernize-use-nullptr): the 0 is the compiler's own.
    auto operator<=>(const Query&) const = default;
};

/// The order of the columns that reads return.
enum class Column : std::size_t {
    name,
    owner,
    state,
    grant_id,
    note,
    claims,
    now,
    version,
    gmt_modified,
    token,
    acquired_at,
    expires_at,
    hold_until,
    claims_until,
    yield_until,
    read_only,
};

/// The values of a Step that this statement takes.
std::span<const Input> inputs_of(Op op);

Sql compose(Query query, const Dialect& dialect, const TableName& table);

/// For dialects: `format` with {0} as the key and {1} as the type of each input, joined by commas.
std::string join_inputs(std::span<const Input> inputs, std::string_view format,
                        const std::function<std::string(const Input&)>& type = {});

std::string replace_all(std::string text, std::string_view from, std::string_view to);

}  // namespace caslock::store
