// The name of a statement, apart from its SQL.
#pragma once

#include "store/sql/capabilities.hpp"
#include "store/store.hpp"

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
    find_idle,
    fence_read,
    format,
    probe_table,
    probe_whole,
    probe_view,
    clock,
    find_tables,
    has_functions,
    sessions,
    has_runs,
    read_runs,  // The first of those on the table of runs.
    last_successes,
    insert_run,  // The first of those that write to it.
    end_run,
    trim_runs,
};

inline bool is_about_runs(Op op) { return op >= Op::read_runs; }
inline bool is_write(Op op) { return op < Op::find_claim || op >= Op::insert_run; }
inline bool is_insert(Op op) { return op == Op::insert_held || op == Op::insert_free; }
/// Whether it only explains something, so that a server may lack it.
inline bool is_optional(Op op) {
    return op == Op::find_obstacle || op == Op::has_functions || op == Op::sessions ||
           op == Op::has_runs;
}
/// Whether it grants a lock with no condition on the version.
inline bool is_fast_grant(Op op) {
    return op == Op::acquire || op == Op::insert_held || op == Op::take_turn || op == Op::share;
}
/// Whether its caller wants the version that it makes.
inline bool returns_version(Op op) {
    return is_fast_grant(op) || op == Op::enqueue || op == Op::swap;
}

/// Whether a statement is about one name, or about many: the columns in_<key> of a JSON :batch, or
/// for a purge a Window.
enum class Shape { one, many };

inline constexpr std::size_t short_text_bytes = 255;

struct Query {
    Op op{};
    Shape shape = Shape::one;
    Durability durability = Durability::relaxed;
    /// Whether a batch has text above `short_text_bytes`. MariaDB sends those through a file.
    bool long_text = false;
    /// What its SQL may use.
    Capabilities capabilities = Capabilities::all();

    [[nodiscard]] bool has(Capability one) const { return capabilities.has(one); }

    /// The capability that it has no simpler form without.
    [[nodiscard]] std::optional<Capability> needs() const {
        if (shape == Shape::many) return Capability::batches;
        const bool edits = op == Op::enqueue || op == Op::take_turn || op == Op::share ||
                           op == Op::replace_claim || op == Op::remove_claim ||
                           op == Op::find_claim;
        return edits ? std::optional{Capability::edits} : std::nullopt;
    }

    auto operator<=>(const Query&) const = default;
};

}  // namespace caslock::store
