#include "store/sql_store.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "rules/claims_codec.hpp"
#include "store/fast_path.hpp"
#include "store/snapshot.hpp"

namespace caslock::store {

using namespace std::chrono_literals;

namespace {

Parameters parameters_of(const Window& window, Duration retention = {}) {
    return {{"prefix", window.prefix},
            {"first", window.first},
            {"last", window.last},
            {"retention", retention.count()}};
}

}  // namespace

SqlStore::SqlStore(std::shared_ptr<const Database> database, Schema schema,
                   const ClientOptions& options, Hooks hooks)
    : database_{std::move(database)},
      schema_{std::move(schema)},
      hooks_{std::move(hooks)},
      pool_{database_, options.connections},
      // Few lanes make large batches, and leave connections for the general path.
      batcher_{database_->embedded() ? 1 : options.connections / 2,
               std::bind_front(&SqlStore::send, this)} {
    if (options.listen && database_->notifies()) {
        listener_.emplace(database_, *watchdog_, hooks_, options.timeout);
    }
}

void SqlStore::prepare(Connection& connection, Need need, Instant deadline) {
    if (!connection.started()) {
        connection.start(schema_.table, *watchdog_, deadline);
        reached_ = true;
        hooks_.log(LogLevel::debug, "connected to " + printable(describe()));
    }
    if (ensure_schema(connection, schema_, need, deadline)) {
        hooks_.log(LogLevel::info, "created the table " + schema_.table);
    }
}

// `work` is run again after a fault that wrote nothing.
template <class Work>
auto SqlStore::with_connection(Call call, Work work, Need need) {
    detail::Pauses pauses{{1ms, 50ms}};
    for (bool check_schema = need == Need::table_and_view;;) {
        try {
            auto connection = pool_.borrow(call);
            if (!connection->started() || check_schema) prepare(*connection, need, call.deadline);
            connection.keep();
            return work(*connection);
        } catch (const Failure& failure) {
            const bool dropped =
                failure.fault == Fault::missing && !std::exchange(check_schema, true);
            if ((!dropped && failure.fault != Fault::contended) || detail::now() >= call.deadline) {
                raise(failure);
            }
        }
        std::this_thread::sleep_for(pauses.next());
    }
}

void SqlStore::raise(const Failure& failure) const {
    const auto where = printable(describe());
    switch (failure.fault) {
        case Fault::refused:
            detail::fail(ErrorKind::refused,
                         "{} refuses: {}; check the URL, and that its user may SELECT, INSERT, "
                         "UPDATE and DELETE on {} and SELECT on {}_meta",
                         where, failure.what(), schema_.table, schema_.table);
        case Fault::missing:
        case Fault::mismatch:
            detail::fail(ErrorKind::table,
                         "{} in {} is missing or is not a lock table: {}; run `caslock init`, or "
                         "choose another table",
                         schema_.table, where, failure.what());
        default:
            detail::fail(ErrorKind::unavailable, "{} is unavailable: {}", where, failure.what());
    }
}

std::vector<Outcome> SqlStore::apply(Fast what, std::span<const Step> steps, Call call) {
    if (steps.size() > 1 || call.priority == Priority::renewal) return send(what, steps, call);
    std::vector<Outcome> outcomes;
    outcomes.push_back(batcher_.apply(what, steps.front(), call));
    return outcomes;
}

std::vector<Outcome> SqlStore::send(Fast what, std::span<const Step> steps, Call call) {
    return with_connection(call, [&](Connection& connection) {
        try {
            return run_fast_path(connection, what, steps, call.deadline);
        } catch (const Failure& failure) {
            // A read failed after a write, which must not be sent again as if it were the first.
            if (failure.fault != Fault::contended) throw;
            raise(failure);
        }
    });
}

std::vector<Snapshot> SqlStore::select(Op op, const Parameters& parameters, Call call) {
    return with_connection(call, [&](Connection& connection) {
        std::vector<Snapshot> rows;
        const auto asked_at = detail::now();
        connection.run({op}, parameters, call.deadline,
                       [&](auto cells) { rows.push_back(to_snapshot(cells, asked_at)); });
        return rows;
    });
}

Snapshot SqlStore::read(std::string_view name, Call call) {
    auto seen = std::move(select(Op::read, {{"name", name}}, call).at(0));
    seen.row.name = name;
    return seen;
}

void SqlStore::create(std::string_view name, Call call) {
    with_connection(call, [&](Connection& connection) {
        return try_write(connection, {Op::insert_free}, {{"name", name}}, call.deadline);
    });
}

bool SqlStore::enqueue(std::string_view name, const rules::Waiter& waiter, Time latest, Call call) {
    const auto [before, after] = rules::encode_around_arrival(waiter);
    const Parameters parameters{{"name", name},
                                {"id", waiter.id},
                                {"before", before},
                                {"after", after},
                                {"latest", latest.time_since_epoch().count()},
                                {"until", waiter.expires_at.time_since_epoch().count()}};
    return with_connection(call, [&](Connection& connection) {
        return try_write(connection, {Op::enqueue}, parameters, call.deadline).count == 1;
    });
}

std::optional<std::size_t> SqlStore::position(std::string_view name, std::string_view id,
                                              Call call) {
    std::optional<std::size_t> ahead;
    with_connection(call, [&](Connection& connection) {
        return connection.run(
            {Op::find_claim}, {{"name", name}, {"id", id}}, call.deadline,
            [&](auto cells) { ahead = static_cast<std::size_t>(cells[0].number); });
    });
    return ahead;
}

std::optional<Token> SqlStore::take_turn(const Step& step, Call call) {
    return with_connection(call, [&](Connection& connection) {
        return run_take_turn(connection, step, call.deadline);
    });
}

bool SqlStore::reserve(std::string_view name, Duration duration, Call call) {
    const Parameters parameters{{"name", name}, {"duration", duration.count()}};
    return with_connection(call, [&](Connection& connection) {
        return try_write(connection, {Op::reserve}, parameters, call.deadline).count == 1;
    });
}

bool SqlStore::swap(std::int64_t version, const rules::Row& next, Time reserved_until,
                    Durability durability, std::string_view wake, Call call) {
    const auto claims = rules::encode_claims(next);
    auto parameters = to_parameters(next, claims);
    parameters.push_back({"version", version});
    parameters.push_back({"reserved", reserved_until.time_since_epoch().count()});
    parameters.push_back({"wake", wake});
    return with_connection(call, [&](Connection& connection) {
        const Query query{Op::swap, Shape::one, durability};
        return try_write(connection, query, parameters, call.deadline).count == 1;
    });
}

std::vector<Snapshot> SqlStore::claimed(Call call) { return select(Op::claimed, {}, call); }

std::optional<Window> SqlStore::window(std::string_view prefix, const Window* previous, Call call) {
    if (previous != nullptr && !previous->last.starts_with(prefix)) return std::nullopt;
    // No name holds a NUL, so nothing lies between a name and that name with a byte 1 added.
    Window next{std::string{prefix},
                previous != nullptr ? previous->last + '\1' : std::string{prefix}, ""};
    with_connection(call, [&](Connection& connection) {
        return connection.run({Op::window_end}, {{"first", next.first}}, call.deadline,
                              [&](auto cells) { next.last = cells[0].text; });
    });
    if (next.last.empty() || next.last < next.first) return std::nullopt;
    return next;
}

std::vector<Snapshot> SqlStore::scan(const Window& window, Call call) {
    return select(Op::scan, parameters_of(window), call);
}

std::size_t SqlStore::purge(const Window& window, Duration retention, bool dry_run, Call call) {
    const auto parameters = parameters_of(window, retention);
    return with_connection(call, [&](Connection& connection) {
        std::size_t idle = 0;
        connection.run({Op::count_idle}, parameters, call.deadline,
                       [&](auto cells) { idle = static_cast<std::size_t>(cells[0].number); });
        if (dry_run || idle == 0) return idle;
        return connection.run({Op::purge}, parameters, call.deadline).count;
    });
}

void SqlStore::init(Call call) {
    with_connection(
        call, [](Connection& /*prepared*/) {}, Need::table_and_view);
}

Snapshot SqlStore::fence(soci::session& sql, std::string_view name) {
    const auto& dialect = database_->dialect();
    const auto require_transaction = [&] {
        if (database_->in_transaction(sql)) return;
        detail::fail(ErrorKind::invalid,
                     "fence needs an open transaction on {}: begin one, and call fence last in it",
                     printable(describe()));
    };
    Snapshot seen;
    const Parameters parameters{{"name", name}};
    const auto run = [&](Op op) {
        Statement{sql, compose({op}, dialect, schema_.table), parameters, Statement::Reuse::unnamed}
            .run(parameters, [&](auto cells) { seen = to_snapshot(cells, {}); });
    };
    require_transaction();
    try {
        if (single_writer()) run(Op::fence_lock);
        run(Op::fence_read);
    } catch (const soci::soci_error& error) {
        raise({dialect.classify(error), message_of(error)});
    }
    return seen;
}

void SqlStore::close() {
    listener_.reset();
    pool_.close();
    watchdog_.reset();
}

}  // namespace caslock::store
