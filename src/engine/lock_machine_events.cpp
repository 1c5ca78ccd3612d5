// What callers and timers do to a LockMachine.
#include "base/text.hpp"
#include "engine/lock_machine.hpp"
#include "engine/loss.hpp"

#include <utility>

namespace caslock::engine {

void LockMachine::add(const WaiterPtr& waiter) {
    waiters_.add(waiter);
    context_.add(waiter);
    paused_until_ = {};
}

void LockMachine::end_wait(const WaiterPtr& waiter, const Failure& failure, Duration wait,
                           Instant now) {
    answer(waiter, {.failure = failure}, wait, now);
}

// A request that was left in its row would hold up the queue, and could look like a deadlock.
void LockMachine::answer(const WaiterPtr& waiter, Answer result, Duration wait, Instant now) {
    const bool may_be_granted = !result.hold && (waiter->in_flight || waiter->may_be_in_row);
    const bool withdraws =
        may_be_granted || (!result.hold && waiter->state == Waiter::State::queued);
    waiters_.remove(*waiter);
    context_.remove(*waiter);
    auto tell = [on_answer = std::move(waiter->on_answer), told = std::move(result),
                 doubt = may_be_granted ? explain_doubt(waiter->request) : ""](
                    const std::optional<Failure>& not_withdrawn = {}) mutable {
        if (told.failure && not_withdrawn) told.failure->message += doubt;
        on_answer(std::move(told));
    };
    if (!withdraws) return context_.outbox.answers.push_back(std::move(tell));

    // The last try may have used up the time that a call has.
    if (const auto end = waiter->request.wait_end; end != never) {
        wait = std::min(wait, end + context_.settings.timeout + 2 * brief_try - now);
    }
    const auto& grant = waiter->request.grant;
    add({.kind = Task::Kind::withdraw,
         .began = now,
         .on_done = std::move(tell),
         .answer_by = now + wait,
         .expires = now + std::max({rules::waiter_lease, grant.lease, grant.min_hold}),
         .id = grant.id});
}

void LockMachine::expose(const Waiter& waiter) {
    if (waiter.state == Waiter::State::queued && waiters_.run_count() < rules::max_holders_queue &&
        waiters_.split_run_at(waiter)) {
        claims_changed_ = true;
    }
}

void LockMachine::add(Task task) {
    if (task.kind == Task::Kind::renew) renewal_asked_ = true;
    if (task.hold && (task.kind == Task::Kind::release || task.kind == Task::Kind::withdraw)) {
        drop_hold(task.hold, task.lease_end);
    }
    // An earlier try at the grant may yet land, with a new lease.
    if (task.kind == Task::Kind::release && task.hold && doubt_until_ > task.began) {
        task.expires = std::max(task.expires, *doubt_until_ + task.hold->grant.lease);
    }
    if (context_.closing) task.expires = std::min(task.expires, task.began + context_.brief());
    check_tasks_at_ = std::min(check_tasks_at_, task.answer_by);
    tasks_.push_back(std::make_shared<Task>(std::move(task)));
    paused_until_ = {};
}

void LockMachine::answer(Task& task, std::optional<Failure> failure) {
    if (!task.on_done) return;
    context_.outbox.answers.emplace_back(
        [on_done = std::exchange(task.on_done, {}), told = std::move(failure)] { on_done(told); });
}

void LockMachine::drop_hold(const HoldPtr& hold, Instant lease_end) {
    const auto found = std::ranges::find(holds_, hold);
    if (found == holds_.end()) return;
    for (const auto& task : tasks_) {
        if (task->hold != hold) continue;
        task->expires = std::min(task->expires, lease_end);
        check_tasks_at_ = std::min(check_tasks_at_, lease_end);
    }
    context_.remove(*hold);
    holds_.erase(found);
    if (renewal_due_) check_holds_at_ = {};
}

void LockMachine::watch(std::uint64_t id, OnHolders on_holders, Instant now) {
    watchers_.add(id, std::move(on_holders), now);
    paused_until_ = poll_position_until_ = {};
    look_at_ = now;
    woken_ = true;
}

void LockMachine::wake(Instant now) {
    if (rest_ || waiters_.empty()) return;
    look_at_ = now;
    woken_ = true;
}

void LockMachine::observe(const store::Snapshot& seen, Instant now) {
    // A hold may have been granted since.
    std::vector<HoldPtr> earlier;
    std::ranges::copy_if(holds_, std::back_inserter(earlier),
                         [&](const auto& hold) { return hold->grant.token <= seen.row.version; });
    mark_lost(earlier, seen, now);
    check_holds(now);
}

void LockMachine::close(Instant now) {
    watchers_.clear();
    for (const auto& task : tasks_) {
        task->patience = {};
        task->retries = {};
        task->expires = std::min(task->expires, std::max(now, task->not_before) + context_.brief());
    }
    check_tasks_at_ = paused_until_ = {};
    const Failure cancelled{
        ErrorKind::cancelled,
        fmt::format("the wait for the lock {} was cancelled, since its Client was closed",
                    detail::quote(name_))};
    for (const auto& waiter : waiters_.all()) {
        end_wait(waiter, cancelled, letting_go_time(context_.settings.timeout), now);
    }
}

void LockMachine::advance(Instant now) {
    if (now >= check_holds_at_) check_holds(now);
    check_waiters(now);
    if (now >= check_tasks_at_) check_tasks(now);
    if (!waiters_.empty()) return;
    rest_.reset();
    wants_notifications_ = claims_changed_ = false;
    if (watchers_.empty()) look_at_ = never;
}

void LockMachine::check_holds(Instant now) {
    auto check_at = never;
    bool due = false;
    for (const auto& hold : std::vector{holds_}) {
        context_.report_loss(hold, Context::Signal::by_runtime, now);
        // A revoked hold stays until its deadline, since closing must release it.
        const auto deadline = hold->deadline();
        if (deadline <= now) {
            drop_hold(hold, deadline);
            continue;
        }
        const auto renewal = hold->renewal_due(now);
        due = due || renewal <= now;
        check_at = std::min({check_at, deadline, renewal > now ? renewal : never});
    }
    if (due && !renewal_due_) paused_until_ = {};
    renewal_due_ = due;
    check_holds_at_ = check_at;
}

// A statement in flight has a deadline of its own, so nothing is given up on before it ends. Only
// the caller of a withdrawal is answered meanwhile.
void LockMachine::check_tasks(Instant now) {
    check_tasks_at_ = never;
    renewal_asked_ = false;
    const auto passed = [&](Instant instant) {
        if (now < instant) check_tasks_at_ = std::min(check_tasks_at_, instant);
        return now >= instant;
    };
    for (const auto& task : tasks_) {
        if (task->on_done && task->kind == Task::Kind::withdraw) {
            if (passed(task->answer_by)) answer(*task, last_setback());
        } else if (task->on_done && sent_ == Action::none) {
            if (passed(overdue_at(task->answer_by))) give_up(*task, last_setback(), now);
        }
        // Closing cuts the background short only for a database that is in trouble.
        const bool healthy =
            setback_ == Setback::none || (setback_ == Setback::miss && !row_seems_locked());
        const bool spared = context_.closing && healthy && task->kind != Task::Kind::change;
        const auto expires = spared && task->expires != never
                                 ? task->expires + context_.settings.timeout
                                 : task->expires;
        if (!task->on_done && passed(expires)) task->finished = true;
        passed(task->not_before);
        renewal_asked_ = renewal_asked_ || (task->kind == Task::Kind::renew && !task->finished);
    }
    std::erase_if(tasks_, [](const TaskPtr& task) { return task->finished; });
}

void LockMachine::check_waiters(Instant now) {
    if (waiters_.empty()) return;
    for (auto waiter = waiters_.first(List::backing_off); waiter && waiter->ready_at <= now;
         waiter = waiters_.first(List::backing_off)) {
        waiters_.move(waiter, Waiter::State::arrived, now);
    }
    while (sent_ == Action::none && first_wait_end() != never &&
           now >= overdue_at(first_wait_end() + context_.settings.timeout)) {
        end_wait(waiters_.first(List::by_wait_end), last_setback(), 0s, now);
    }
}

// After a failure there is a last try, and after a miss a search for its cause. With no setback at
// all the statement has been waiting for a connection, and may go on for as long as all those
// ahead of it get through.
Instant LockMachine::overdue_at(Instant limit) const {
    if (obstacle_sought_at_ && setback_ != Setback::failure) return limit;
    const bool others_failed = context_.last_failure_at > limit - context_.settings.timeout;
    if (setback_ == Setback::none && !others_failed) {
        limit = std::max(limit, context_.last_write_at);
    }
    return limit + context_.brief();
}

Instant LockMachine::next_timer(Instant now) const {
    auto first = std::min(check_holds_at_, check_tasks_at_);
    if (sent_ != Action::none) return first;
    const auto consider = [&](Instant instant) {
        if (instant > now) first = std::min(first, instant);
    };
    consider(paused_until_);
    consider(look_at_);
    if (const auto waiter = waiters_.first(List::backing_off)) consider(waiter->ready_at);
    if (const auto wait_end = first_wait_end(); wait_end != never) {
        consider(wait_end);
        consider(overdue_at(wait_end + context_.settings.timeout));
    }
    return first;
}

bool LockMachine::finished() const {
    return sent_ == Action::none && waiters_.empty() && holds_.empty() && tasks_.empty() &&
           watchers_.empty();
}

}  // namespace caslock::engine
