#pragma once

#include "store/connection/pool.hpp"
#include "store/connection/schema.hpp"

#include <atomic>

namespace caslock::store {

/// Runs one statement at a time on a pooled connection that has found the table, and turns what
/// goes wrong into an Error. Thread-safe.
class Executor {
public:
    Executor(std::shared_ptr<const Database> database, Schema::Wanted table, PoolOptions pool,
             std::optional<Duration> max_clock_skew, Hooks hooks);

    /// A write that loses to another transaction counts as no row written, and a read is tried
    /// again, as is any statement about runs. A write also gets the parameters :skew and :deadline,
    /// by the database's clock. The query is sent with the capabilities that the server has not
    /// been found to lack. `afterwards` may use its connection.
    Result run(Query query, Parameters parameters, Access access, Call call,
               const std::function<void(Connection&)>& afterwards = {});

    /// Lends `use` the connection that has this wake-up lock, or else another. Tries once.
    void with_wake_up(std::string_view id, Call call, const std::function<void(Connection&)>& use);
    void note_wake_up(Connection& lent, std::string_view id) { pool_.note_wake_up(lent, id); }
    /// Returns whether an idle connection has it, and so must be lent to give it up.
    bool abandon_wake_up(const std::string& id) { return pool_.abandon_wake_up(id); }

    [[nodiscard]] Capabilities capabilities() const { return capabilities_; }
    /// Of the server that was last connected to.
    [[nodiscard]] const Dialect& dialect() const { return *dialect_; }
    [[nodiscard]] Traits traits() const;
    /// The allowance for several clocks that the user has given, if any.
    [[nodiscard]] std::optional<Duration> stated_skew() const { return clock_.stated_skew(); }
    /// Snapshot::refusal, for a row that was read by a statement sent at `sent_at`.
    [[nodiscard]] std::string refusal(const Snapshot& seen, Instant sent_at) const;

    [[nodiscard]] Error to_error(const Failure& failure) const;
    [[nodiscard]] TableName table() const { return schema_.table(); }
    /// By the database's clock, with no call. It may be a little behind.
    [[nodiscard]] Time now() const { return clock_.earliest_at(detail::now()); }
    /// See Server::has_runs.
    [[nodiscard]] bool has_seen_runs() const { return has_seen_runs_; }
    /// When an SQL session last made a write miss; 0 if none has.
    [[nodiscard]] Instant last_kept_out() const { return last_kept_out_; }

    void disconnect() { pool_.close_idle(); }
    /// No other call may be under way.
    void close();

private:
    struct Attempt {
        Query query;
        Parameters parameters;
        Access access;
        Call call;
        const std::function<void(Connection&)>& afterwards;
        WakeUp wake_up = query.wake_up;  ///< As it was asked for.
        bool was_rejected = false;
        /// Left out on suspicion. Only the last is at fault if the statement then works.
        Capabilities suspects{};
        std::optional<Capability> last_suspect{};
    };

    /// Returns nothing if it is worth another try at once.
    std::optional<Result> try_run(Attempt& attempt);
    void create_file(Instant deadline) const;
    /// Returns whether the table exists.
    bool prepare(Connection& connection, Access access, Instant deadline);
    void start(Connection& connection, Instant deadline);
    Result send(Connection& connection, Attempt& attempt);
    [[nodiscard]] bool server_wakes() const;
    /// What of the wake-up that was asked for can be done on this connection.
    [[nodiscard]] WakeUp wake_up_on(const Connection& connection, const Attempt& attempt) const;
    Result send_about_runs(Connection& connection, const Attempt& attempt);
    void require_membership(Connection& connection, Instant deadline) const;
    /// For a statement that was rejected as unsupported. Returns whether to try it again.
    bool adapt(Connection& connection, Attempt& attempt);
    void do_without(Capabilities lacking);

    const std::shared_ptr<const Database> database_;
    const Hooks hooks_;
    DatabaseClock clock_;
    Schema schema_;
    std::atomic<Capabilities> capabilities_;
    std::atomic<const Dialect*> dialect_{&database_->dialect()};
    std::atomic<bool> several_writers_ = false;
    std::atomic<bool> behind_pooler_ = false;
    std::atomic<bool> has_seen_runs_ = false;
    std::atomic<bool> reached_ = false;
    std::atomic<bool> connected_before_ = false;
    std::atomic<Instant> last_kept_out_{};
    /// Rises when a statement misses the table, so that every connection looks for it again.
    std::atomic<std::size_t> table_changes_ = 0;
    std::optional<Watchdog> watchdog_{std::in_place};
    Pool pool_;
};

}  // namespace caslock::store
