#include "store/sql_store.hpp"

#include "base/text.hpp"
#include "rules/claims_codec.hpp"
#include "store/fast_path.hpp"
#include "store/snapshot.hpp"

namespace caslock::store {
namespace {

Parameters parameters_of(const Window& window, Duration retention = {}) {
    return {{"prefix", window.prefix},
            {"first", window.first},
            {"last", window.last},
            {"retention", retention.count()}};
}

std::size_t first_number(const Result& result) {
    return result.rows.empty() ? 0 : static_cast<std::size_t>(result.rows[0][0].number);
}

}  // namespace

SqlStore::SqlStore(std::shared_ptr<const Database> database, Schema::Wanted table,
                   const ClientOptions& options, const Hooks& hooks)
    : database_{std::move(database)},
      executor_{database_, std::move(table), options.connections, hooks},
      // Few lanes make large batches, and leave connections for the general path.
      batcher_{database_->embedded() ? 1 : options.connections / 2,
               std::bind_front(run_fast_path, std::ref(executor_))} {
    if (options.listen && database_->notifies()) {
        listener_.emplace(database_, executor_.watchdog(), hooks, options.timeout);
    }
}

std::vector<Outcome> SqlStore::apply(Fast what, std::span<const Step> steps, Call call) {
    if (steps.size() > 1 || call.priority == Priority::renewal) {
        return run_fast_path(executor_, what, steps, call);
    }
    std::vector<Outcome> outcomes;
    outcomes.push_back(batcher_.apply(what, steps.front(), call));
    return outcomes;
}

std::vector<Snapshot> SqlStore::select(Op op, Parameters parameters, Access access, Call call) {
    const auto asked_at = detail::now();
    std::vector<Snapshot> rows;
    for (auto& row : executor_.run({op}, std::move(parameters), access, call).rows) {
        rows.push_back(to_snapshot(row, asked_at));
    }
    return rows;
}

Snapshot SqlStore::read(std::string_view name, Access access, Call call) {
    auto rows = select(Op::read, {{"name", name}}, access, call);
    auto seen = rows.empty() ? Snapshot{.now = executor_.now()} : std::move(rows[0]);
    seen.row.name = name;
    return seen;
}

void SqlStore::create(std::string_view name, Call call) {
    executor_.run({Op::insert_free}, {{"name", name}}, Access::create, call);
}

bool SqlStore::enqueue(std::string_view name, const rules::Waiter& waiter, Time latest, Call call) {
    const auto [before, after] = rules::encode_around_arrival(waiter);
    const Parameters parameters{{"name", name},
                                {"id", waiter.id},
                                {"before", before},
                                {"after", after},
                                {"latest", latest.time_since_epoch().count()},
                                {"until", waiter.expires_at.time_since_epoch().count()}};
    return executor_.run({Op::enqueue}, parameters, Access::write, call).count == 1;
}

std::optional<std::size_t> SqlStore::position(std::string_view name, std::string_view id,
                                              Call call) {
    const auto result =
        executor_.run({Op::find_claim}, {{"name", name}, {"id", id}}, Access::look, call);
    return result.rows.empty() ? std::nullopt : std::optional{first_number(result)};
}

std::optional<Token> SqlStore::take_turn(const Step& step, Call call) {
    return run_take_turn(executor_, step, call);
}

bool SqlStore::reserve(std::string_view name, Duration duration, Call call) {
    const Parameters parameters{{"name", name}, {"duration", duration.count()}};
    return executor_.run({Op::reserve}, parameters, Access::write, call).count == 1;
}

bool SqlStore::swap(std::int64_t version, const rules::Row& next, Time latest, Time reserved_until,
                    Durability durability, std::string_view wake, Call call) {
    const auto claims = rules::encode_claims(next);
    auto parameters = to_parameters(next, claims);
    parameters.push_back({"version", version});
    parameters.push_back({"latest", latest.time_since_epoch().count()});
    parameters.push_back({"reserved", reserved_until.time_since_epoch().count()});
    parameters.push_back({"wake", wake});
    const Query query{Op::swap, Shape::one, durability};
    return executor_.run(query, std::move(parameters), Access::write, call).count == 1;
}

void SqlStore::require_no_obstacle(std::string_view name, Call call) {
    if (database_->dialect().find_obstacle().text.empty()) return;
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
    if (previous != nullptr && !previous->last.starts_with(prefix)) return std::nullopt;
    // No name holds a NUL, so nothing lies between a name and that name with a byte 1 added.
    Window next{std::string{prefix},
                previous != nullptr ? previous->last + '\1' : std::string{prefix}, ""};
    const auto end = executor_.run({Op::window_end}, {{"first", next.first}}, Access::look, call);
    if (!end.rows.empty()) next.last = end.rows[0][0].text;
    if (next.last.empty() || next.last < next.first) return std::nullopt;
    return next;
}

std::vector<Snapshot> SqlStore::scan(const Window& window, Call call) {
    return select(Op::scan, parameters_of(window), Access::look, call);
}

std::size_t SqlStore::purge(const Window& window, Duration retention, bool dry_run, Call call) {
    const auto parameters = parameters_of(window, retention);
    const auto access = dry_run ? Access::look : Access::write;
    const auto idle = first_number(executor_.run({Op::count_idle}, parameters, access, call));
    if (dry_run || idle == 0) return idle;
    return executor_.run({Op::purge}, parameters, access, call).count;
}

void SqlStore::init(Call call) { executor_.run({Op::probe_table}, {}, Access::init, call); }

Location SqlStore::locate(Call call) {
    const bool missing = executor_.run({Op::probe_table}, {}, Access::look, call).table_missing;
    auto table = executor_.table();
    if (table.schema.empty()) table.schema = database_->default_schema();
    return {std::move(table), !missing};
}

Snapshot SqlStore::fence(soci::session& sql, std::string_view name) {
    if (!database_->in_transaction(sql)) {
        detail::fail(ErrorKind::invalid,
                     "fence needs an open transaction on {}: begin one, and call fence last in it",
                     printable(describe()));
    }
    const auto& dialect = database_->dialect();
    const auto hex = to_hex(name);
    const Parameters parameters{{"name", name}, {"hex", hex}};
    Snapshot seen;
    const auto run = [&](Op op) {
        Statement{sql, compose({op}, dialect, executor_.table()), parameters,
                  Statement::Reuse::unnamed}
            .run(parameters, [&](std::span<Cell> cells) {
                if (cells[static_cast<std::size_t>(Column::read_only)].number != 0)
                    fail_read_only();
                decode_hex(cells);
                seen = to_snapshot(cells, {});
            });
    };
    try {
        if (single_writer()) run(Op::fence_lock);
        run(Op::fence_read);
    } catch (const Failure& failure) {
        throw executor_.to_error(failure);
    } catch (const soci::soci_error& error) {
        throw executor_.to_error({dialect.classify(error), message_of(error)});
    }
    return seen;
}

void SqlStore::close() {
    listener_.reset();
    executor_.close();
}

}  // namespace caslock::store
