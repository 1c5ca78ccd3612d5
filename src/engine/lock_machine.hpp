#pragma once

#include "engine/misses.hpp"
#include "engine/plan.hpp"
#include "engine/poll_interval.hpp"
#include "engine/statement.hpp"
#include "engine/watchers.hpp"

namespace caslock::engine {

/// The state machine of one name: everything that one client asks of that lock or holds of it.
///
/// It has at most one statement in flight, which carries all that was pending when it was sent. Its
/// parts are in lock_machine_events.cpp (what callers and timers do), lock_machine_send.cpp (the
/// next statement), lock_machine_replies.cpp (what a success means) and lock_machine_setbacks.cpp
/// (what a miss or a failure means).
class LockMachine {
public:
    /// A kind of statement.
    enum class Action {
        none,
        // The engine sends these for many names at once.
        acquire,  ///< The fast path, like the next two.
        release,
        renew,
        read,
        watch,  ///< A read that no write depends on.
        // And these for one.
        write,  ///< What a plan needs: a compare-and-swap, or an edit of one claim.
        create,
        reserve,
        position,
        take_turn,
        find_obstacle,
        disconnect,
    };

    LockMachine(std::string_view name, Context& context) : name_{name}, context_{context} {}

    // Events. Call advance() after each, and at next_timer().

    void add(const WaiterPtr& waiter);
    /// Answers with `failure` once the request has left the row, or after `wait` at the latest.
    void end_wait(const WaiterPtr& waiter, const Failure& failure, Duration wait, Instant now);
    /// Gives a queued waiter a claim that names it, so that others can see its deadlocks.
    void expose(const Waiter& waiter);
    void add(Task task);
    void watch(std::uint64_t id, OnHolders on_holders, Instant now);
    void unwatch(std::uint64_t id) { watchers_.remove(id); }
    /// The row may have changed in favour of a waiter.
    void wake(Instant now);
    /// The store has changed the row by itself.
    void observe(const store::Snapshot& seen, Instant now);
    /// Ends the waits and the watches, and gives the background a last try.
    void close(Instant now);
    void on_reply(Reply reply, Instant now);
    void on_failure(const Failure& failure, Instant now);
    void advance(Instant now);

    // Actions.

    [[nodiscard]] Action next_action(Instant now) const;
    /// Starts next_action(). Returns nothing if that turns out to need no statement.
    std::optional<Command> start(Instant now);
    /// How long the statement that was started may take.
    [[nodiscard]] Duration time_limit(Instant now) const;
    [[nodiscard]] Instant next_timer(Instant now) const;

    /// Whether a lease depends on its next statement.
    [[nodiscard]] bool urgent() const { return renewal_due_ || renewal_asked_; }
    [[nodiscard]] bool wants_notifications() const { return wants_notifications_; }
    [[nodiscard]] bool resting() const { return rest_.has_value(); }
    [[nodiscard]] bool finished() const;
    [[nodiscard]] std::string_view name() const { return name_; }
    [[nodiscard]] std::span<const HoldPtr> holds() const { return holds_; }

private:
    /// What has kept the last write from landing.
    enum class Setback { none, miss, obstacle, failure };
    using List = Waiters::List;

    // lock_machine_events.cpp
    void answer(const WaiterPtr& waiter, Answer result, Duration wait, Instant now);
    void answer(Task& task, std::optional<Failure> failure);
    void drop_hold(const HoldPtr& hold, Instant lease_end);
    void check_holds(Instant now);
    void check_tasks(Instant now);
    void check_waiters(Instant now);
    [[nodiscard]] Instant overdue_at(Instant limit) const;

    // lock_machine_send.cpp
    [[nodiscard]] bool has_changes(Instant now) const;
    [[nodiscard]] bool has_due_task(Instant now) const;
    [[nodiscard]] Instant first_wait_end() const;
    [[nodiscard]] Action fast_action(bool has_cached, Instant now) const;
    [[nodiscard]] Plan plan(Instant now);
    [[nodiscard]] bool needs_write(const Plan& plan) const;
    Command start_fast(Action action, Instant now);
    std::optional<Command> start_write(Instant now);
    void send(Plan plan);
    std::unique_ptr<Plan> take_sent_plan();

    // lock_machine_replies.cpp
    void on_read(store::Snapshot seen, Instant now);
    void on_fast(Action action, Plan& plan, Reply reply, Instant now);
    void on_write(Plan& plan, std::optional<std::int64_t> version, Instant now);
    void on_position(std::optional<std::int64_t> position, Instant now);
    void poll_position_past(Instant look_at);
    void commit_unwritten(Plan& plan, Instant now);
    void commit(Plan& plan, Instant now);
    void hand_out(const Plan::Granted& granted, Instant lease_start, Instant now);
    void finish(Task& task, Instant now);
    void find_loss_before_release(const Task& task, Instant now);
    void place_waiters(const Plan& plan, Instant now);
    void announce_wait(Waiter& waiter, const store::Snapshot& seen);
    void answer_busy(const WaiterPtr& waiter, std::string_view blocker, Instant now);
    void schedule_look(const Plan& plan, Instant now);

    // lock_machine_setbacks.cpp
    void on_miss(const Plan& plan, std::int64_t version, Instant now);
    void learn_despite_miss(const Plan& plan, Instant now);
    void stop_waiting_for_row(const Plan& plan, Instant now);
    [[nodiscard]] bool row_seems_locked() const;
    void answer_despite_miss(const Plan& plan, bool fenced, Instant now);
    void note_doubt(const Plan& plan, Instant now);
    void retry_or_give_up(const Failure& failure, Instant now);
    Duration retry_renewals(const Failure& failure, Instant now);
    void give_up(Task& task, const Failure& failure, Instant now);
    void pause(Duration duration, Instant now);
    [[nodiscard]] Instant patience(const Waiter& waiter, Instant failing_since) const;
    [[nodiscard]] Failure last_setback() const;

    const std::string name_;
    Context& context_;

    // What is pending.
    Waiters waiters_;
    std::vector<HoldPtr> holds_;
    std::vector<TaskPtr> tasks_;
    Watchers watchers_;
    bool renewal_due_ = false;
    bool renewal_asked_ = false;
    bool claims_changed_ = false;

    // The statement in flight, and the one that must follow it.
    Action sent_ = Action::none;
    Action follow_up_ = Action::none;
    Instant sent_at_;
    std::unique_ptr<Plan> sent_plan_;
    std::unique_ptr<CachedRow> cached_;

    // Timers. The first two may be early, so that no event has to visit every hold or task.
    Instant check_holds_at_ = never;
    Instant check_tasks_at_ = never;
    Instant look_at_ = never;
    Instant paused_until_;

    // Waiting.
    PollInterval poll_;
    Instant poll_position_until_;
    Instant read_by_;  // However well the queue moves.
    std::optional<Rest> rest_;
    bool woken_ = false;
    bool wants_notifications_ = false;

    // Setbacks.
    Setback setback_ = Setback::none;
    std::string setback_cause_;
    Misses misses_;
    bool created_ = false;  // Since the last write.
    std::optional<Instant> obstacle_sought_at_;
    std::optional<Instant> doubt_until_;  // A write may land until then, and commit later still.
    std::uint64_t streak_ = 0;            // See Retries.
};

}  // namespace caslock::engine
