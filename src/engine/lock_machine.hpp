#pragma once

#include "engine/poll_policy.hpp"
#include "engine/statement.hpp"
#include "engine/wait_queue.hpp"
#include "engine/waking.hpp"
#include "engine/watchers.hpp"
#include "engine/write.hpp"

namespace caslock::engine {

/// The state machine of one name: everything that one client asks of that lock or holds of it.
///
/// It has at most one read or write in flight, which carries all that was pending when it was sent.
/// Its parts own their state. This class only picks the next statement, and tells them what came of
/// it.
class LockMachine {
public:
    LockMachine(std::string_view name, Context& context) : name_{name}, context_{context} {}
    LockMachine(const LockMachine&) = delete;

    // Events. Call advance() after each, and at next_timer().

    void add(const WaiterPtr& waiter);
    /// See WaitQueue::end().
    void end_wait(const WaiterPtr& waiter, const Failure& failure, Duration wait, Instant now);
    void expose(const Waiter& waiter) { queue_.expose(waiter); }
    void add(Task task);
    void watch(std::uint64_t id, OnHolders on_holders, Instant now);
    void unwatch(std::uint64_t id) { watchers_.remove(id); }
    /// The store has changed the row by itself.
    void observe(const store::Snapshot& seen, Instant now);
    /// Ends the waits and the watches, and gives the background a last try.
    void close(Instant now);
    /// After an exception, which may have left anything half done. Fails the calls under way, and
    /// keeps the holds and the watches.
    void recover(const Failure& failure, Instant now);
    void advance(Instant now);

    // Statements.

    /// Machines whose next statements are equal can share one.
    struct Next {
        Action action{};
        Guess guess{};  ///< Of a write.
        bool urgent{};  ///< Whether a lease depends on it.

        auto operator<=>(const Next&) const = default;
    };
    [[nodiscard]] Next next(Instant now) const;
    /// Starts next(), by adding this name to a command of that kind. Returns false if it turns out
    /// to need no statement.
    bool start(Command& command, Instant now);
    /// How long the statement that was started may take.
    [[nodiscard]] Duration time_limit(Instant now) const;
    void on_reply(Reply reply, Instant now);
    void on_failure(const Failure& failure, Instant now);

    // The statement about its wake-up lock, which may be in flight beside the other.

    [[nodiscard]] Next next_wake_up() const { return {waking_.next()}; }
    Command start_wake_up(Instant now) { return waking_.start(now); }
    void on_wake_up_reply(bool failed, Instant now);

    [[nodiscard]] Instant next_timer(Instant now) const;
    [[nodiscard]] bool resting() const { return poll_.resting(); }
    [[nodiscard]] bool finished() const;
    [[nodiscard]] std::string_view name() const { return name_; }
    [[nodiscard]] std::span<const HoldPtr> holds() const { return leases_.all(); }

private:
    [[nodiscard]] bool urgent() const { return leases_.renewal_due() || tasks_.renewal_asked(); }
    [[nodiscard]] bool has_changes(Instant now) const;
    [[nodiscard]] Pending pending() const;
    [[nodiscard]] const CachedRow* recent_row(Instant now) const;
    [[nodiscard]] Plan plan(Instant now);
    std::optional<store::Write> start_write(Guess guess, Instant now);
    store::Write send(Plan plan, rules::Change change, bool creates, Guess guess, Instant now);
    [[nodiscard]] bool has_claim(const std::string& id) const;

    void on_read(store::Snapshot seen, Instant now);
    void on_written(Plan& plan, std::int64_t version, Instant now);
    void on_miss(const Plan& plan, bool conflict, Instant now);
    void commit_unwritten(Plan& plan, Instant now);
    void commit(const Plan& plan, Instant now);
    void schedule_look(const Plan& plan, Instant now);
    void retry_later(const Failure& failure, Instant now);
    void pause(Duration duration, Instant now);

    const std::string name_;
    Context& context_;
    Writer writer_{name_, context_};
    Leases leases_{name_, context_};
    Tasks tasks_{name_, context_, writer_};
    WaitQueue queue_{name_, context_, writer_, leases_, tasks_};
    PollPolicy poll_{context_};
    Waking waking_{context_};
    Watchers watchers_;
    std::unique_ptr<CachedRow> cached_;
};

}  // namespace caslock::engine
