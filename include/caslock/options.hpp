#pragma once

#include <caslock/events.hpp>
#include <caslock/types.hpp>

#include <atomic>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

// Option structs only ever grow at the end, so designated initializers keep compiling.

namespace caslock {

class LivenessFile;

/// Capped exponential backoff. Each pause is drawn from the upper half of its step.
struct Backoff {
    Duration initial{std::chrono::milliseconds{10}};
    Duration max{std::chrono::seconds{1}};
    double multiplier{2.0};
};

/// Revokes a hold that is in the way, then goes on waiting until its holder lets go or its lease
/// ends. So it never overlaps with that holder.
struct BreakAfter {
    /// Failures against one and the same token. One is counted for each step of the Backoff.
    int attempts{};
    /// The hold must also be at least this old.
    Duration min_age{std::chrono::minutes{1}};
};

enum class Renewal {
    background,  ///< Every eighth of the lease, and at least every 10 s.
    manual,      ///< Only by Lock::renew().
};

struct AcquireOptions {
    /// How long try_acquire waits, with a last try at the end: 0 for one attempt, or `forever`. A
    /// limited wait also retries while the database is down. acquire() takes no limit.
    Duration wait{};
    /// How long the lock stays taken after the last renewal, and so after a crash.
    Duration lease{std::chrono::seconds{30}};
    /// Ends the wait with ErrorKind::cancelled, once the request has left the queue or after a
    /// twentieth of ClientOptions::timeout. It has no effect on a lock once granted.
    std::stop_token cancel{};
    Mode mode{Mode::exclusive};
    /// Makes a shared lock a semaphore of this many holders; 0 is no limit. The smallest limit
    /// among the holders and the newcomer counts.
    std::size_t limit{};
    /// The lock stays taken this long after the grant, even after a release or a crash.
    Duration min_hold{};
    /// Renewal stops this long after the grant, and the lock is lost when that lease runs out.
    Duration max_hold{forever};
    /// Free text for operators.
    std::string note{};
    Renewal renewal{Renewal::background};
    /// Paces retries after a database error, and the attempts of a wait with no `queue`.
    Backoff backoff{};
    /// Whether a wait joins the lock's queue, which gives arrival order, a quick hand-off and
    /// deadlock detection. Without it the wait only retries by `backoff`, and never jumps a queue.
    bool queue{true};
    std::optional<BreakAfter> break_after{};
    /// The token will be above this one. For a move from another database, whose clock may differ.
    Token token_above{};
    /// Takes over at once from a holder that also gave this, ran as the same user on this host, and
    /// that the kernel shows to have ended, with the children that it forked. Without that proof
    /// the lease decides. A minimum hold stays, and so does a detached hold.
    bool reclaim{};
    /// The time to wind down: the lock is lost this long before its lease can end, and keeps others
    /// out until Lock::deadline(). At most half of the lease. By default there is none, but
    /// Client::lead() takes a quarter of the lease.
    std::optional<Duration> grace{};
    /// In place of ClientOptions::outage_limit, for this wait.
    std::optional<Duration> outage_limit{};
};

struct ReapOptions {
    /// Only names that begin with this.
    std::string prefix{};
    /// Revokes live holds that are older than this.
    Duration held_longer{forever};
    /// Deletes rows that have been idle for this long. At least `min_retention`.
    Duration retention{std::chrono::hours{1}};
    /// Reports what it would do, and writes nothing.
    bool dry_run{};
    /// Ends the pass between two batches.
    std::stop_token cancel{};
    /// Deletes recorded runs that are older than this, but not the last success of a name.
    Duration keep_runs{std::chrono::days{30}};
};

struct ClientOptions {
    /// NAME or SCHEMA.NAME. NAME is 1 to 48 of a-z, 0-9 and _, not starting with a digit, and its
    /// capital letters are folded. On PostgreSQL, NAME alone means the database's one lock table of
    /// that name, in whichever schema; if there are several, calls throw `table`.
    std::string table{"caslock_locks"};
    /// The most connections in the pool: at least 2, since one is kept for renewals. They are
    /// opened as needed, and closed after a minute without use.
    std::size_t connections{4};
    /// The longest that a call waits for the database to answer, up to `max_timeout`.
    Duration timeout{std::chrono::seconds{5}};
    /// How long a wait without limit retries while the database is down. One that this Client has
    /// never reached fails such a wait at once, unless this is `forever`.
    Duration outage_limit{std::chrono::minutes{1}};
    /// Whether a missing table is created when a lock is first asked for.
    bool create_table{true};
    /// Whether a release wakes the next waiter. If not, or with only 2 `connections`, waiters poll.
    bool listen{true};
    Logger log{};
    Observer observer{};
    /// Runs the reaper in the background this often, with `reap`. What it frees goes to `log`.
    Duration reap_every{forever};
    ReapOptions reap{};
    /// How far apart the clocks of the database's servers may be, up to `max_timeout`. Each lease
    /// stays in the table that much longer, and nothing is granted while a larger skew is seen. By
    /// default it is the URL's `max_clock_skew`; or else `default_clock_skew` on a cluster, with a
    /// synchronous standby or with several hosts, and 0 on any other server.
    std::optional<Duration> max_clock_skew{};
    /// For credentials that rotate: gives the password, in place of the URL's, at each connect to a
    /// server. It is called on any thread, by several at once, and must not use the Client.
    /// Client::close() waits for it, and it is not called afterwards. What it throws fails that
    /// connect as `unavailable`. So does a refused login, once any has succeeded.
    std::function<std::string()> password{};
    /// The same for the whole URL, whose user may change too. One that names another database than
    /// the Client's first is refused, as a login is.
    std::function<std::string()> refresh_url{};
    /// What shows that holds with `reclaim` are alive; by default, a file of the Client's own. See
    /// <caslock/reclaim.hpp>.
    std::shared_ptr<const LivenessFile> liveness_file{};
    /// The lowest level that reaches `log`; by default, every level does. It may be changed at any
    /// time, and has no effect on `observer`.
    std::shared_ptr<const std::atomic<LogLevel>> log_level{};
};

}  // namespace caslock
