#include "store/backends/sql_store.hpp"

#include "base/text.hpp"
#include "rules/grant.hpp"
#include "store/backends/local_wake_ups.hpp"
#include "store/backends/server_wake_ups.hpp"
#include "store/backends/sql_routines.hpp"
#include "store/backends/sql_rows.hpp"
#include "store/sql/portable_fence.hpp"
#include "store/sql/snapshot.hpp"
#include "store/sql/window.hpp"

namespace caslock::store {
namespace {

// Without batches each row is a commit, and a call must end in time.
constexpr std::size_t most_single_purges = 64;

Parameters parameters_of(const Window& window, Duration retention = {},
                         std::int64_t limit = page_rows) {
    return {{"prefix", window.prefix},
            {"limit", limit},
            {"first", window.first},
            {"last", window.last},
            {"retention", retention.count()}};
}

std::size_t first_number(const Result& result) {
    return result.rows.empty() ? 0 : static_cast<std::size_t>(result.rows[0][0].number);
}

std::unique_ptr<WakeUps> wake_ups_for(const Database& database, Executor& executor) {
    if (database.embedded()) return std::make_unique<LocalWakeUps>();
    return std::make_unique<ServerWakeUps>(executor);
}

}  // namespace

SqlStore::SqlStore(std::shared_ptr<const Database> database, Schema::Wanted table,
                   const ClientOptions& options, const Hooks& hooks, Duration idle_timeout)
    : database_{std::move(database)},
      executor_{database_,
                std::move(table),
                {options.connections, idle_timeout},
                options.max_clock_skew,
                hooks},
      wake_ups_{wake_ups_for(*database_, executor_)} {}

std::vector<Snapshot> SqlStore::select(Op op, Parameters parameters, Access access, Call call) {
    std::vector<Snapshot> rows;
    for (auto& row : executor_.run({op}, std::move(parameters), access, call).rows) {
        rows.push_back(to_snapshot(row));
    }
    return rows;
}

std::vector<Snapshot> SqlStore::read(std::span<const std::string_view> names, Access access,
                                     Call call) {
    auto rows = read_rows(executor_, names, access, call);
    sessions_.add_to(rows, access, call);
    return rows;
}

std::vector<Written> SqlStore::write(std::span<const Write> writes, Call call) {
    return write_rows(executor_, writes, call);
}

void SqlStore::explain_miss(std::string_view name, Call call) {
    if (!database_->dialect().replace({Op::find_obstacle})) return;
    const auto found = executor_.run({Op::find_obstacle}, {{"name", name}}, Access::write, call);
    switch (static_cast<Obstacle>(first_number(found))) {
        case Obstacle::standby:
            throw executor_.to_error(
                {Fault::unavailable,
                 "its commits wait for a synchronous standby: start the standby, or correct the "
                 "server's settings for replication"});
        case Obstacle::row_security:
            throw executor_.to_error(
                {Fault::refused,
                 fmt::format("row-level security keeps this user from the lock {}: give it a "
                             "policy for ALL commands on {}",
                             detail::quote(name), executor_.table().shown())});
        case Obstacle::none:
            break;
    }
}

std::vector<Snapshot> SqlStore::claimed(Call call) {
    return select(Op::claimed, {}, Access::look, call);
}

std::optional<Window> SqlStore::window(std::string_view prefix, const Window* previous, Call call) {
    auto next = start_window(prefix, previous);
    if (!next) return std::nullopt;
    const auto limit = window_rows(previous);
    const auto end =
        executor_.run({Op::window_end}, parameters_of(*next, {}, limit), Access::look, call);
    if (end.rows.empty()) return std::nullopt;
    next->last = end.rows[0][0].text;
    next->is_last = end.rows[0][1].number < limit;
    return next->last.empty() || next->last < next->first ? std::nullopt : next;
}

std::vector<Snapshot> SqlStore::scan(const Window& window, Call call) {
    return select(Op::scan, parameters_of(window), Access::look, call);
}

std::size_t SqlStore::purge(const Window& window, Duration retention, bool dry_run, Call call) {
    const auto limit = dry_run ? std::numeric_limits<int>::max() : std::int64_t{page_rows};
    const auto access = dry_run ? Access::look : Access::write;
    const auto idle =
        executor_.run({Op::find_idle}, parameters_of(window, retention, limit), access, call).rows;
    // No row has told whether the server is read-only, and so shows an old state.
    if (!dry_run && idle.empty()) executor_.run({Op::clock}, {}, access, call);
    if (dry_run || idle.empty()) return idle.size();
    const Window page{window.prefix, idle.front()[0].text, idle.back()[0].text};
    const auto all =
        executor_.run({Op::purge, Shape::many}, parameters_of(page, retention), access, call);
    if (!all.unsupported) return all.count;

    std::size_t deleted = 0;
    for (const auto& row : idle) {
        const Parameters one{{"name", row[0].text}, {"retention", retention.count()}};
        deleted += executor_.run({Op::purge}, one, access, call).count;
        if (deleted == most_single_purges) break;
    }
    return deleted;
}

void SqlStore::init(Call call) { executor_.run({Op::probe_table}, {}, Access::init, call); }

void SqlStore::change_functions(FunctionsChange change, Call call) {
    if (!database_->dialect().replace({Op::sessions})) return Store::change_functions(change, call);
    sessions_.change_functions(change, call);
}

void SqlStore::change_routines(RoutinesChange change, Call call) {
    store::change_routines(executor_, change, call);
}

Location SqlStore::locate(Call call) {
    const bool missing = executor_.run({Op::probe_table}, {}, Access::look, call).table_missing;
    auto table = executor_.table();
    if (table.schema.empty()) table.schema = database_->default_schema();
    return {std::move(table), !missing};
}

Examination SqlStore::examine(Call call) {
    executor_.run({Op::clock}, {}, Access::look, call);
    const auto in_use = executor_.capabilities();
    Examination found{.plain = Capabilities::plain() == in_use};
    const auto list = [&](std::string_view name, bool has) {
        (has ? found.capabilities : found.lacking).emplace_back(name);
    };
    const auto ask_more = [&](Connection& connection) {
        found.engine = connection.server().engine;
        if (const auto& unsynced = connection.server().unsynced) found.hazards.push_back(*unsynced);
        connection.examine(found, in_use, call.deadline);
        try {
            connection.run({Op::probe_view}, {}, call.deadline);
            list("view", true);
        } catch (const Failure& failure) {
            if (failure.fault != Fault::missing && failure.fault != Fault::denied) throw;
            list("view", failure.fault == Fault::denied);
        }
    };
    for (const auto one : every_capability) {
        if (database_->offers().has(one)) list(to_string(one), in_use.has(one));
    }
    found.read_only = executor_.run({Op::clock}, {}, Access::look, call, ask_more).read_only;
    sessions_.examine(found, call);
    examine_routines(executor_, found, call);
    return found;
}

std::string SqlStore::fence_sql(const FencedGrant& grant) const {
    return compose_fence(grant, executor_.capabilities(), traits().several_writers,
                         executor_.dialect(), executor_.table());
}

Snapshot SqlStore::fence(soci::session& sql, const FencedGrant& grant) {
    if (!database_->in_transaction(sql)) {
        detail::fail(ErrorKind::invalid,
                     "fence needs an open transaction on {}: begin one, and call fence last in it",
                     printable(describe()));
    }
    const auto& dialect = executor_.dialect();
    const auto hex = to_hex(grant.name);
    const Parameters parameters{{"name", grant.name}, {"hex", hex}};
    const auto no_share_lock = executor_.capabilities().without({Capability::skip_locked});
    // A share lock holds off no other node.
    const auto capabilities =
        single_writer() || traits().several_writers ? no_share_lock : executor_.capabilities();
    Snapshot seen;
    const auto run = [&](Op op, Capabilities with) {
        auto statement = compose({.op = op, .capabilities = with}, dialect, executor_.table());
        statement.text = dialect.for_application(std::move(statement.text));
        return known_count(Statement{sql, statement, parameters, Statement::Reuse::unnamed}.run(
            parameters, [&](std::span<Cell> cells) {
                if (cells.back().number != 0) fail_read_only();
                decode_hex(cells);
                seen = to_snapshot(cells);
            }));
    };
    const auto has_grant = [&] { return rules::find_grant(seen.row, grant.id) != nullptr; };
    bool snapshot_is_old = false;
    try {
        // First, since a transaction sees a row that it has written as it is now.
        if (dialect.locks_past_snapshot()) {
            run(Op::fence_read, no_share_lock);
            snapshot_is_old = !has_grant();
            seen = {};
        }
        const bool locked =
            capabilities.has(Capability::skip_locked) || run(Op::fence_lock, capabilities) > 0;
        run(Op::fence_read, capabilities);
        // The read may show a row that has gone since, or one that came after the write.
        if (!locked && !single_writer() && seen.damage.empty()) seen = {.now = seen.now};
    } catch (const Failure& failure) {
        throw executor_.to_error(failure);
    } catch (const soci::soci_error& error) {
        throw executor_.to_error({dialect.classify(error), message_of(error)});
    }
    if (snapshot_is_old &&
        rules::status_of(seen.row, seen.now, grant.id) == rules::GrantStatus::held) {
        detail::fail(ErrorKind::unavailable,
                     "this transaction's snapshot is older than the grant of the lock {}, and may "
                     "hide the last holder's work: roll back, and run it again",
                     detail::quote(grant.name));
    }
    return seen;
}

}  // namespace caslock::store
