// What the engine needs of a database.
#pragma once

#include "base/clock.hpp"
#include "rules/edits.hpp"
#include "store/wake_ups.hpp"

#include <caslock/error.hpp>

#include <limits>
#include <span>

namespace caslock::store {

using detail::Instant;

enum class Priority {
    ordinary,
    renewal,  ///< May use the connection that is kept back.
};

struct Call {
    Instant deadline;
    Priority priority = Priority::ordinary;
    /// An edit that adds an id is void unless it arrives within this time of being sent.
    Duration window = std::chrono::seconds{1};
    /// The deadline is its caller's haste, so missing it shows no outage.
    bool hurried = false;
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

/// Takes null for a row that is missing.
Snapshot to_snapshot(std::string name, const rules::Record* record, Time now);

struct Write {
    std::string name;
    rules::Change change;
    Durability durability{};
    /// Whether the row is expected to be missing. The edit is then applied to a new one, and misses
    /// if there is any.
    bool creates{};
    /// Such writes of one call and edit all miss if any would.
    bool all_or_none{};
    WakeUp wake_up{};
    std::string wake_up_id{};  ///< To take or give up.
};

/// Nothing if a write has missed its row. Otherwise the new version, or 0 if that is not told.
using Written = std::optional<std::int64_t>;

/// What a store has found out about its database so far.
struct Traits {
    bool reached = false;  ///< Whether it has ever answered.
    /// If not, a call for many names sends a statement for each.
    bool batches = true;
    /// If not, an edit that parses the claims misses.
    bool parses_claims = true;
    /// Whether a write that creates costs little if the row turns out to be there.
    bool may_guess_missing = true;
    /// Whether several nodes take writes, so that the application's session may lag behind.
    bool several_writers = false;
    /// Whether wake-up locks work. They do not through a pooler, or on a cluster.
    bool wakes = false;
    /// How many clients may block one behind the other, each on the lock of the one ahead.
    std::size_t longest_chain = std::numeric_limits<std::size_t>::max();
    /// How much longer a lease or a minimum hold must be in the table than for its holder, since
    /// several clocks judge it.
    Duration skew{};

    /// How many of so many names one statement can take.
    [[nodiscard]] std::size_t batch_size(std::size_t most) const { return batches ? most : 1; }
};

inline constexpr std::size_t max_names_in_a_call = 500;

/// Thread-safe. Every call ends by its deadline, and none waits long for a row that another
/// transaction has locked, but for WakeUp::woken. A call takes each name once, and answers in their
/// order.
class LockStore {
public:
    virtual ~LockStore() = default;

    /// Each snapshot has its name and the time, even if the row or the table is missing.
    virtual std::vector<Snapshot> read(std::span<const std::string_view> names, Access access,
                                       Call call) = 0;
    /// Sends one autocommitted statement for each kind of edit.
    virtual std::vector<Written> write(std::span<const Write> writes, Call call) = 0;
    /// Every row with a live claim, at one instant.
    virtual std::vector<Snapshot> claimed(Call call) = 0;
    /// For a row that writes keep missing. Throws if the cause is not an open transaction.
    virtual void explain_miss(std::string_view name, Call call) = 0;
    /// Closes the idle connections, within a short time. The next call reconnects.
    virtual void disconnect() = 0;
    virtual WakeUps& wake_ups() = 0;
    [[nodiscard]] virtual Traits traits() const = 0;

    Snapshot read_one(std::string_view name, Access access, Call call) {
        return std::move(read({&name, 1}, access, call).front());
    }
    Written write_one(const Write& one, Call call) { return write({&one, 1}, call).front(); }
};

}  // namespace caslock::store
