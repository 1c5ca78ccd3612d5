#pragma once

#include "engine/leases.hpp"
#include "engine/tasks.hpp"

namespace caslock::engine {

/// The requests that a client has for one name, from their arrival to their answer. A grant goes to
/// the Leases. A request that ends without one, and may be in the row, leaves a Task to withdraw
/// it.
class WaitQueue {
public:
    WaitQueue(std::string_view name, Context& context, const Writer& writer, Leases& leases,
              Tasks& tasks)
        : name_{name}, context_{context}, writer_{writer}, leases_{leases}, tasks_{tasks} {}

    void add(const WaiterPtr& waiter);
    /// Answers with `failure` once the request has left the row, or after `wait` at the latest.
    void end(const WaiterPtr& waiter, const Failure& failure, Duration wait, Instant now);
    void end_all(const Failure& failure, Duration wait, Instant now);
    /// The same for all, at once, when their order can no longer be trusted.
    void abandon(const Failure& failure, Instant now);
    /// Gives a queued waiter a claim that names it, so that others can see its deadlocks.
    void expose(const Waiter& waiter);

    /// Our claims are no longer in the row, so the waiters join again at its end.
    void on_dropped();
    /// A hold of this client has ended, so one that backs off may try at once.
    void on_own_release(Instant now);
    /// The plan has come true.
    void commit(const Plan& plan, Instant now);
    /// The plan's write has missed. Answers those for whom that makes no difference.
    void on_miss(const Plan& plan, bool fenced, Instant now);
    void on_guess_missed(const Plan& plan, Instant now);
    /// Ends those whose patience is over. Returns the step to pause for; `forever` if none goes on.
    Duration on_failure(const Failure& failure, Instant now);
    /// Ends those whose time is up, and lets those who have backed off try again.
    void check(Instant now);

    /// Whether the row's claims need a write.
    [[nodiscard]] bool changed() const { return exposed_ || waiters_.has(Waiters::List::arrived); }
    void on_claims_written() { exposed_ = false; }
    [[nodiscard]] Instant first_wait_end() const;
    /// When a waiter that would revoke a stuck hold next needs a look.
    [[nodiscard]] Instant next_count() const;
    [[nodiscard]] Instant next_timer(Instant now) const;
    [[nodiscard]] const Waiters& waiters() const { return waiters_; }
    [[nodiscard]] bool empty() const { return waiters_.empty(); }

private:
    using List = Waiters::List;

    void answer(const WaiterPtr& waiter, Answer result, Duration wait, Instant now);
    void answer_busy(const WaiterPtr& waiter, std::string_view blocker, Instant now);
    void hand_out(const Plan::Granted& granted, Instant lease_start, Instant now);
    void place(const Plan& plan, Instant now);
    void announce(Waiter& waiter, const store::Snapshot& seen);
    [[nodiscard]] Instant patience(const Waiter& waiter, Instant failing_since) const;

    const std::string_view name_;
    Context& context_;
    const Writer& writer_;
    Leases& leases_;
    Tasks& tasks_;
    Waiters waiters_;
    bool exposed_ = false;
};

}  // namespace caslock::engine
