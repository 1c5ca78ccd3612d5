// Inspecting, revoking and reaping locks, and holds that outlive their process.
#pragma once

#include <caslock/caslock.hpp>
#include <caslock/jobs.hpp>
#include <caslock/runs.hpp>

#include <functional>

namespace caslock {

enum class HoldState {
    held,      ///< By a process that renews it.
    detached,  ///< By whoever has its token.
    revoked,   ///< Its holder is told. Active until that holder lets go or its lease ends.
    min_hold,  ///< Released, but taken until its minimum hold ends.
    expired,   ///< Its lease ran out unreleased. Never active.
};

/// "held", "detached", "revoked", "min-hold" or "expired".
CASLOCK_API std::string_view to_string(HoldState state) noexcept;
/// "exclusive" or "shared".
CASLOCK_API std::string_view to_string(Mode mode) noexcept;

struct HoldInfo {
    std::string owner{};
    OwnerId owner_id{};
    HoldState state{};
    bool active{};  ///< Whether it still keeps others out.
    Mode mode{};
    std::size_t limit{};
    Token token{};
    Time acquired_at{};
    Time expires_at{};   ///< Once it is not active, the time at which it ended.
    std::string note{};  ///< The holder's, or the reason of a revocation.
    /// Whether a PostgreSQL connection holds it, through <caslock/functions.hpp>. Then `owner_id`
    /// is its pid, `token` is 0, `expires_at` is now, and `acquired_at` is the latest it can have
    /// been.
    bool sql_session{};
};

struct WaiterInfo {
    std::string owner{};
    Mode mode{};
    std::size_t limit{};
    Time since{};
    std::string note{};
};

/// One lock at one instant. All its text is valid UTF-8, but may hold control characters: see
/// printable() in <caslock/text.hpp>.
struct LockInfo {
    std::string name{};
    Time now{};  ///< The database's clock at the reading.
    /// Active holds, and those that expired or were revoked since the last grant.
    std::vector<HoldInfo> holds{};
    /// In arrival order. Beyond a Client's first eight, waiters that came in a row may all show the
    /// owner, the time and the note of the first of them.
    std::vector<WaiterInfo> waiters{};
    std::string damage{};  ///< What is wrong with a row that cannot be read.
};

/// Whether that hold of the lock is the mark of a job that is done: see <caslock/once.hpp>.
[[nodiscard]] CASLOCK_API bool is_mark(const LockInfo& lock, const HoldInfo& hold) noexcept;

struct TableInfo {
    /// SCHEMA.NAME on a server, as ClientOptions::table takes it. If the table does not exist, it
    /// is where one would be created.
    std::string name{};
    std::string schema{};  ///< On MySQL, the database. Empty on SQLite.
    bool exists{};
};

struct ListOptions {
    std::string prefix{};
    /// Also locks whose only holds have ended, by expiry or revocation, and the marks of jobs.
    bool include_ended{};
};

struct RevokeOptions {
    /// Only the hold with this token. By default, every active hold at the first reading.
    std::optional<Token> token{};
    std::string reason{};
    /// Frees the lock at once, and ends a minimum hold. The old holder may still be running.
    bool now{};
};

enum class ReapAction {
    freed,    ///< It had expired.
    revoked,  ///< It was older than ReapOptions::held_longer.
};

struct Reaped {
    std::string name{};
    ReapAction action{};
    HoldInfo hold{};  ///< As it was before.
    Time now{};
};

struct ReapSummary {
    std::size_t freed{};
    std::size_t revoked{};
    std::size_t deleted{};  ///< Idle rows.
    std::size_t damaged{};  ///< Rows that cannot be read, and were left.
    std::size_t runs_deleted{};
    /// Why old runs were left, if this user cannot read or delete them.
    std::string runs_error{};
};

/// The operator's side of a Client. Thread-safe. Only init() and try_acquire_detached() create a
/// missing table: to the others it has no locks, unless ClientOptions::create_table is off.
class CASLOCK_API Admin {
public:
    explicit Admin(Client& client);

    /// Creates whatever is missing of the table, its view and the table of runs. Harmless when they
    /// exist. Locks do not need the last, so if only that is refused, the cause goes to the log.
    /// It creates the table in the URL's schema even if another schema has one of that name.
    void init() const;
    /// The same, but it also throws unless this user can then read the table of runs.
    void init_runs() const;
    /// Which table the Client uses.
    [[nodiscard]] TableInfo table() const;

    /// A lock that was never used has no holds and no waiters. Throws `table` if its row is
    /// damaged.
    [[nodiscard]] LockInfo status(std::string_view name) const;
    /// The same for many names, in their order, with one read for 500. It reports a damaged row as
    /// list() does.
    [[nodiscard]] std::vector<LockInfo> status_all(const std::vector<std::string>& names) const;
    /// Visits the locks that are held, awaited or damaged, in the byte order of their names. It
    /// reads in batches, so memory does not grow with the table.
    void list(const ListOptions& options, const std::function<void(const LockInfo&)>& visit) const;

    /// Makes the holder's next renewal fail, which tells it; a holder in this Client is told at
    /// once. The lock is free when it lets go or its lease ends. Returns the holds that were
    /// revoked, as they are now: none if the lock is free. Throws `lost` if a token was given and
    /// no active hold has it. Throws `refused` if an SQL session holds it, with how to end that.
    /// Throws `invalid` for a job's entry: use forget_job().
    /// A recorded run is told who revoked it, if this user may update the table of runs.
    std::vector<HoldInfo> revoke(std::string_view name, const RevokeOptions& options = {}) const;

    /// One pass over the table, in bounded batches: frees expired holds and claims, revokes old
    /// holds, deletes idle rows and old runs. Any number may run beside live traffic. Locking is
    /// correct without it, but the table then keeps a row for every name ever used.
    ReapSummary reap(const ReapOptions& options = {},
                     const std::function<void(const Reaped&)>& report = {}) const;

    /// Like try_acquire, but the hold outlives this process, and only its token renews or releases
    /// it. `options.renewal` and `options.max_hold` do not apply.
    [[nodiscard]] std::optional<Token> try_acquire_detached(
        std::string_view name, const AcquireOptions& options = {}) const;
    /// Both throw `lost` unless `token` is of a live detached hold; a release still frees a revoked
    /// one. A renewal never shortens the hold, and returns its end.
    Time renew_detached(std::string_view name, Token token, Duration lease) const;
    void release_detached(std::string_view name, Token token) const;

    /// The runs that a RunRecorder has recorded; none if there is no table of runs. One that has
    /// not ended is running while its hold is renewed, and then crashed. These four throw
    /// `refused` if the user has no grant on that table, on MySQL also if it does not exist.
    [[nodiscard]] History history(std::string_view name) const;
    /// A choice of those, of one name or of many.
    [[nodiscard]] History runs(const RunsOptions& options) const;
    /// Of at most `limit` names that begin with `prefix`: first those that have never succeeded,
    /// then the oldest.
    [[nodiscard]] std::vector<LastSuccess> last_successes(std::string_view prefix,
                                                          std::size_t limit) const;
    /// Ends the run with this token as crashed, for a process that has seen it die. Returns false
    /// if there is no such run, or its end is recorded already.
    bool record_crash(std::string_view name, Token token) const;

    /// The names that begin with `prefix`, and have an entry or runs that this user can read.
    [[nodiscard]] JobList jobs(std::string_view prefix = {}) const;
    /// Deletes a job's entry and its runs, but not its mark. Returns false if it had neither.
    bool forget_job(std::string_view name) const;

private:
    std::shared_ptr<detail::Core> core_;
};

/// The DDL for "sqlite", "postgresql" ("postgres") or "mysql" ("mariadb"), in any letter case.
[[nodiscard]] CASLOCK_API std::string schema(std::string_view dialect,
                                             std::string_view table = "caslock_locks");

}  // namespace caslock
