// What the client needs of a database. Every write is one autocommitted statement.
#pragma once

#include "base/clock.hpp"
#include "rules/row.hpp"
#include "store/functions.hpp"
#include "store/table_name.hpp"

#include <caslock/error.hpp>
#include <caslock/options.hpp>

#include <functional>
#include <memory>
#include <span>

namespace soci {
class session;
}

namespace caslock::store {

using detail::Instant;

enum class Priority {
    ordinary,
    renewal,  ///< May use the connection that is kept back.
};

struct Call {
    Instant deadline;
    Priority priority = Priority::ordinary;
};

/// What a call is for. Only the last two create what is missing; the others find no rows then.
enum class Access {
    look,
    write,  ///< Also a read that a write depends on. It fails on a read-only server.
    create,
    init,  ///< Also needs the view.
};

/// The failure of a write that was sent: it may have been applied, or may yet reach its row until
/// the call's deadline. Its commit may take longer still, and keeps the row locked meanwhile.
/// After any other Error, the call has written nothing and never will.
struct InDoubt : Error {
    explicit InDoubt(const Error& cause) : Error{cause} {}
};

inline bool is_in_doubt(const Error& error) {
    return dynamic_cast<const InDoubt*>(&error) != nullptr;
}

enum class Durability {
    relaxed,  ///< Losing the write only costs time.
    process,  ///< It must last as long as this process may live.
    full,
};

/// A grant by the fast path is void unless it arrives within this time of being sent.
inline constexpr Duration fast_grant_window = std::chrono::seconds{1};
inline constexpr Duration max_reservation = std::chrono::milliseconds{500};
/// A version that is further ahead of the clock would be given again if its write were lost.
inline constexpr Duration max_version_lead = std::chrono::seconds{1};

inline bool version_leads(const rules::Row& row, Time now) {
    return Time{Duration{row.version}} > now + max_version_lead;
}

/// A connection that holds or awaits a lock through the PostgreSQL functions.
struct SqlSession {
    enum class State {
        waiting,
        next,  ///< It has closed the gate: no hold can begin, and it waits for the others to end.
        held,
    };

    std::int64_t pid{};
    State state{};
    Time since{};  ///< At the latest.
    std::string note{};

    [[nodiscard]] std::string owner() const { return "sql-session:" + std::to_string(pid); }
};

struct Snapshot {
    rules::Row row{};
    bool exists{};
    Time now{};
    std::string damage{};  ///< Why the row cannot be read. Only its name is valid then.
    /// Someone has asked the others not to write before then; 0 if nobody has.
    Time reserved_until{};
    /// Why nothing may be granted now, though holds go on: the database's clocks disagree.
    std::string refusal{};
    /// A read for a write may leave them out, until one has made a write miss.
    std::vector<SqlSession> sessions{};

    /// The session that keeps any hold from beginning; or null.
    [[nodiscard]] const SqlSession* gate_closed_by() const {
        const auto found = std::ranges::find_if(
            sessions, [](const auto& each) { return each.state != SqlSession::State::waiting; });
        return found == sessions.end() ? nullptr : &*found;
    }
    [[nodiscard]] bool reserved() const { return reserved_until != Time{}; }
};

/// The fast path: what the rules of the same names do to an exclusive hold, in one statement. An
/// acquire needs a row that is missing or was released, and has no claims or reservation.
enum class Fast { acquire, renew, release };

struct Step {
    std::string_view name{};
    std::string_view id{};
    Duration lease{};
    std::string_view owner{};
    std::string_view note{};
};

struct Outcome {
    bool done{};
    Token token{};    ///< Of an acquire that is done.
    Snapshot seen{};  ///< If not done: the row just after. It may only have been locked.
};

/// A compare-and-swap of one row.
struct Swap {
    std::int64_t version;
    rules::Row next;
    Time latest = Time::max();
    Time reserved_until{};
    Durability durability{};
    std::string wake{};
};

/// Replaces or removes one shared holder's claim.
struct Amendment {
    std::string name;
    rules::Grant before;
    std::optional<rules::Grant> after;
    Durability durability{};
    std::string wake{};
};

/// The grant that a fence is for.
struct FencedGrant {
    std::string_view name;
    std::string_view id;
    Token token;
    Mode mode;
};

/// The names from `first` to `last`, both included, that begin with `prefix`.
struct Window {
    std::string prefix;
    std::string first;
    std::string last;
};

struct Location {
    TableName table;
    bool exists;
};

/// What a store has found out about its database so far.
struct Traits {
    /// If not, a call for many names sends a statement for each.
    bool batches = true;
    /// If not, the calls that edit one claim miss, and swap() may return too low a version.
    bool edits = true;
    /// Whether several nodes take writes, so that the application's session may lag behind.
    bool several_writers = false;
    /// How much longer a lease or a minimum hold must be in the table than for its holder, since
    /// several clocks judge it. apply() and take_turn() add this themselves.
    Duration skew{};
};

struct Examination;
class RunTable;

/// Thread-safe. Every call ends by its deadline, and none waits long for a row that another
/// transaction has locked.
class Store {
public:
    virtual ~Store() = default;

    /// Takes each name once. An acquire must be the first statement sent for its id.
    virtual std::vector<Outcome> apply(Fast what, std::span<const Step> steps, Call call) = 0;

    /// Reads up to 500 distinct names in one statement, and returns them in the order given. Each
    /// has its name and `now`, even if the row or the table is missing.
    virtual std::vector<Snapshot> read(std::span<const std::string_view> names, Access access,
                                       Call call) = 0;
    Snapshot read(std::string_view name, Access access, Call call) {
        return std::move(read(std::span{&name, 1}, access, call).front());
    }
    /// Makes a free row, unless there is one or the table is locked.
    virtual void create(std::string_view name, Call call) = 0;
    /// Adds a waiter at the end of the queue, whatever the version, with the new version as its
    /// arrival. Not from `latest` on, if it is there, if the queue is empty or full, or if the row
    /// has shared holders or is locked or reserved. Returns the arrival.
    virtual std::optional<Time> enqueue(std::string_view name, const rules::Waiter& waiter,
                                        Time latest, Call call) = 0;
    /// How many claims are ahead of this one; nothing if it is gone.
    virtual std::optional<std::size_t> position(std::string_view name, std::string_view id,
                                                Call call) = 0;
    /// The fast path of an exclusive acquire, for the head of the queue once the lock was released.
    virtual std::optional<Token> take_turn(const Step& step, Call call) = 0;
    /// Reserves a row that is not reserved or locked, for `duration`.
    virtual bool reserve(std::string_view name, Duration duration, Call call) = 0;
    /// Writes `next` if the row still has `version` and is not locked, but not from `latest` on.
    /// Notifies the waiter with the id `wake`, if there is one.
    /// Returns the version written: that of `next`, or the database's time if that is higher. If
    /// the server does not tell, it is that of `next`.
    virtual std::optional<std::int64_t> swap(const Swap& swap, Call call) = 0;
    /// Adds a shared holder with no limit, whatever the version, with the new version as its token.
    /// The row must have room for one more, and no waiter, limit or exclusive hold.
    /// Not from `latest` on, if the id is there, or if the row is locked or reserved. It is a fast
    /// grant.
    virtual std::optional<Token> share(std::string_view name, const rules::Grant& grant,
                                       Time latest, Durability durability, Call call) = 0;
    /// Changes a claim that is exactly `before`, whatever the version. Not once that has expired,
    /// if no claim would be left, or if the row is locked or reserved. Notifies as swap() does.
    virtual bool amend(const Amendment& amendment, Call call) = 0;
    /// Replaces a waiter's claim in the same way.
    virtual bool refresh(std::string_view name, const rules::Waiter& before,
                         const rules::Waiter& after, Call call) = 0;
    /// For a row that writes keep missing. Throws if the cause is not an open transaction.
    virtual void require_no_obstacle(std::string_view name, Call call) = 0;

    /// Every row with a live claim, at one instant.
    virtual std::vector<Snapshot> claimed(Call call) = 0;
    /// The first batch of names, or the one after `previous`; nothing at the end.
    virtual std::optional<Window> window(std::string_view prefix, const Window* previous,
                                         Call call) = 0;
    /// The rows that are not simply free, in order.
    virtual std::vector<Snapshot> scan(const Window& window, Call call) = 0;
    /// The names that SQL sessions hold or await, in order, without their rows.
    virtual std::vector<Snapshot> sessions(Call /*call*/) { return {}; }
    /// Counts the rows that have been idle for `retention`. Or else it deletes some of them, and
    /// returns 0 once none is left that it can delete.
    virtual std::size_t purge(const Window& window, Duration retention, bool dry_run,
                              Call call) = 0;

    /// Creates whatever is missing of the schema.
    virtual void init(Call call) = 0;
    /// Installs the PostgreSQL functions, after doing the same; or removes them.
    virtual void change_functions(FunctionsChange /*change*/, Call /*call*/) {
        throw Error{ErrorKind::invalid,
                    "the functions are for PostgreSQL: on another database, use UserLocks or the "
                    "SQLite extension"};
    }
    virtual Location locate(Call call) = 0;
    virtual Examination examine(Call call) = 0;
    /// Reads a row in the application's open transaction. Nobody else writes it until that ends; or
    /// else, with several writers, the transaction cannot commit. Throws `unavailable` if the row
    /// has the grant, but the transaction's snapshot does not.
    virtual Snapshot fence(soci::session& sql, const FencedGrant& grant) = 0;
    /// A statement that does the same on any session, and finds a row only while the grant is held.
    [[nodiscard]] virtual std::string fence_sql(const FencedGrant& grant) const = 0;

    virtual RunTable& runs() = 0;

    /// Asks for notifications during the next seconds. Returns whether they are arriving.
    virtual bool listen() = 0;

    [[nodiscard]] virtual Traits traits() const { return {}; }
    /// Whether the database has ever answered.
    [[nodiscard]] virtual bool reached() const = 0;
    /// Whether one transaction that writes blocks every row.
    [[nodiscard]] virtual bool single_writer() const = 0;
    /// Whether an open connection takes a place that other clients may need.
    [[nodiscard]] virtual bool is_server() const { return !single_writer(); }
    [[nodiscard]] virtual std::string describe() const = 0;

    /// Closes the idle connections, within a short time. The next call reconnects.
    virtual void disconnect() = 0;
    /// Ends connections and threads. No other call may be under way.
    virtual void close() = 0;
};

struct Hooks {
    /// The client's tag: notifications for waiters whose ids begin with it come here.
    std::string tag{};
    /// Takes a waiter's id, or nothing when notifications may have been missed.
    std::function<void(std::string_view id)> wake{};
    std::function<void(LogLevel, std::string message)> log{};
    /// Takes a row that a test has changed by force. Only the memory store calls it.
    std::function<void(const Snapshot&)> changed{};
    /// The database's file may have been replaced, so every hold should be checked against its row.
    std::function<void()> reopened{};
};

/// Checks the URL and the table's name, but does not connect.
std::unique_ptr<Store> open(std::string_view text, const ClientOptions& options,
                            const Hooks& hooks);

/// A store for each host of the URL, which uses that host alone, whether it takes writes or not.
std::vector<std::unique_ptr<Store>> open_each_host(std::string_view text,
                                                   const ClientOptions& options,
                                                   const Hooks& hooks);

/// The schema of a database, named as in a URL.
std::string ddl(std::string_view scheme, std::string_view table);

}  // namespace caslock::store
