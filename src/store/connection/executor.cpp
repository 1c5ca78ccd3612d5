#include "store/connection/executor.hpp"

#include "base/random.hpp"
#include "base/text.hpp"

#include <utility>

namespace caslock::store {

using namespace std::chrono_literals;

// How long Fault::unready is retried before it counts as a refusal.
constexpr Duration unready_timeout = 1s;
constexpr Backoff statement_backoff{1ms, 50ms};
constexpr Backoff too_many_clients_backoff{20ms, 1s};

namespace {

// Decides whether the failures of one call are worth another try, and when.
class RetryPolicy {
public:
    explicit RetryPolicy(Instant deadline) : deadline_{deadline} {}

    std::optional<Duration> pause_after(const Failure& failure) {
        const auto now = detail::now();
        if (failure.fault == Fault::too_many_clients) {
            last_refusal_ = failure;
            // The last try needs time to connect and to run its statement.
            const auto half_left = (deadline_ - now) / 2;
            if (half_left < too_many_clients_backoff.initial) return std::nullopt;
            return std::min(connect_pauses_.next(), half_left);
        }
        if (failure.fault == Fault::unready) unready_since_ = std::min(unready_since_, now);
        // A table that was dropped or moved is looked for again.
        const bool passing =
            failure.fault == Fault::contended ||
            (failure.fault == Fault::unready && now - unready_since_ < unready_timeout) ||
            (failure.fault == Fault::missing && !std::exchange(was_missing_, true));
        if (!passing || now >= deadline_) return std::nullopt;
        return statement_pauses_.next();
    }

    // A last try that ran out of time says less than the refusals before it.
    [[nodiscard]] Failure cause_of(const Failure& failure) const {
        const bool timed_out = dynamic_cast<const NoConnection*>(&failure) != nullptr;
        return timed_out ? last_refusal_.value_or(failure) : failure;
    }

private:
    Instant deadline_;
    detail::Pauses statement_pauses_{statement_backoff};
    detail::Pauses connect_pauses_{too_many_clients_backoff};
    Instant unready_since_ = detail::never;
    bool was_missing_ = false;
    std::optional<Failure> last_refusal_;
};

}  // namespace

Executor::Executor(std::shared_ptr<const Database> database, Schema::Wanted table, PoolOptions pool,
                   Hooks hooks)
    : database_{std::move(database)},
      hooks_{std::move(hooks)},
      schema_{std::move(table), clock_},
      pool_{database_, pool, hooks_} {}

Result Executor::run(Query query, Parameters parameters, Access access, Call call) {
    if (is_write(query.op)) parameters.push_back({"deadline", 0});
    for (RetryPolicy retries{call.deadline};;) {
        try {
            if (auto result = try_run(query, parameters, access, call)) return std::move(*result);
        } catch (const NoFile&) {
            if (access != Access::init) schema_.require_creatable();
            if (access < Access::create) {
                // A file has no other clock than its host's.
                clock_.record(std::chrono::floor<Duration>(std::chrono::system_clock::now()));
                return {.table_missing = true};
            }
            create_file(call.deadline);
        } catch (const Failure& failure) {
            if (failure.fault == Fault::too_many_clients) reached_ = true;
            const auto pause = retries.pause_after(failure);
            if (!pause) throw to_error(retries.cause_of(failure));
            std::this_thread::sleep_for(*pause);
        }
    }
}

void Executor::create_file(Instant deadline) const {
    try {
        if (detail::now() >= deadline)
            throw Failure{Fault::unavailable, "its file keeps being deleted"};
        database_->create();
    } catch (const Failure& failure) {
        throw to_error(failure);
    }
}

std::optional<Result> Executor::try_run(Query query, Parameters& parameters, Access access,
                                        Call call) {
    auto connection = pool_.borrow(call);
    if (connection->started() && connection->stale()) {
        connection->abort();
        return std::nullopt;
    }
    try {
        const bool has_table = prepare(*connection, access, call.deadline);
        connection.keep();
        if (!has_table) return Result{.table_missing = true};
        connection.update_listening(call.deadline);
        if (connection->broken()) return std::nullopt;

        auto result = send(*connection, query, parameters, call.deadline);
        if (result.now) clock_.record(*result.now);
        // Its rows may be behind the new primary's, so they show no lock as busy or lost.
        if (result.read_only && access != Access::look) fail_read_only();
        return result;
    } catch (const Failure& failure) {
        if (failure.fault == Fault::missing) ++table_changes_;
        // A new connection may reach the primary, or a file whose permissions were corrected.
        if (failure.fault == Fault::read_only || failure.fault == Fault::unready ||
            failure.fault == Fault::refused) {
            connection->abort();
        }
        throw;
    }
}

bool Executor::prepare(Connection& connection, Access access, Instant deadline) {
    if (!connection.started()) {
        connection.start(*watchdog_, deadline);
        hooks_.log(LogLevel::debug, "connected to " + printable(database_->describe()));
        reached_ = true;
        if (!connected_before_.exchange(true) && !connection.warning().empty()) {
            hooks_.log(LogLevel::warning, connection.warning());
        }
    }
    const auto changes = table_changes_.load();
    if (connection.table_checked == changes && access != Access::init) return true;

    const auto found = schema_.prepare(connection, access, deadline);
    if (found == Schema::Found::created) {
        hooks_.log(LogLevel::info, "created the table " + table().shown());
    }
    if (found >= Schema::Found::whole) connection.table_checked = changes;
    return found != Schema::Found::nothing;
}

Result Executor::send(Connection& connection, Query query, Parameters& parameters,
                      Instant deadline) {
    if (!is_write(query.op)) return connection.run(query, parameters, deadline);

    // A write that waited for the table's lock, or on the network, must not land once its caller
    // has given up. Withdrawing defeats a swap sooner, but nothing else defeats a fast grant.
    const auto void_at =
        is_fast_grant(query.op) ? std::min(deadline, detail::now() + fast_grant_window) : deadline;
    parameters.back().value = clock_.earliest_at(void_at).time_since_epoch().count();
    try {
        auto result = connection.run(query, parameters, deadline);
        const bool edit =
            query.op == Op::enqueue || query.op == Op::take_turn || query.op == Op::share;
        if (edit && result.version() == 0) {
            throw Failure{Fault::unavailable, "a write did not tell its version"};
        }
        return result;
    } catch (const Failure& failure) {
        if (failure.fault == Fault::unavailable) throw InDoubt{to_error(failure)};
        if (failure.fault != Fault::contended || query.op == Op::purge) throw;
        return {};
    }
}

Error Executor::to_error(const Failure& failure) const {
    const auto where = printable(database_->describe());
    const auto shown = table().shown();
    switch (failure.fault) {
        case Fault::refused:
            return {ErrorKind::refused, fmt::format("{} refuses: {}", where, failure.what())};
        case Fault::unready:
            return {ErrorKind::refused,
                    fmt::format("{} refuses: {}; give its -wal and -shm files the owner, group and "
                                "mode of the file itself",
                                where, failure.what())};
        case Fault::too_many_clients:
            return {
                ErrorKind::unavailable,
                fmt::format(
                    "{} has too many clients: {}; raise the connection limit of the server, the "
                    "pooler or the user, or run fewer clients or lower their option `connections`",
                    where, failure.what())};
        case Fault::denied:
            return {ErrorKind::refused,
                    fmt::format("{0} refuses: {1}; its user needs SELECT on {2} and {2}_meta, and "
                                "to take locks also INSERT, UPDATE and DELETE on {2}",
                                where, failure.what(), shown)};
        case Fault::missing:
        case Fault::mismatch:
            return {ErrorKind::table,
                    fmt::format("{} in {} is missing or is not a lock table: {}; run `caslock "
                                "init`, or choose another table",
                                shown, where, failure.what())};
        default:
            return {ErrorKind::unavailable,
                    fmt::format("{} is unavailable: {}", where, failure.what())};
    }
}

void Executor::close() {
    pool_.close();
    watchdog_.reset();
}

}  // namespace caslock::store
