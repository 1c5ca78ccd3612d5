// What a LockMachine does when a write misses its row, or a statement fails.
#include "base/text.hpp"
#include "engine/blocker.hpp"
#include "engine/lock_machine.hpp"
#include "engine/loss.hpp"

#include <utility>

namespace caslock::engine {

void LockMachine::on_miss(const Plan& plan, std::int64_t version, Instant now) {
    // The process may have been suspended meanwhile, which says nothing of the database.
    const auto try_took = std::min(now - (cached_ ? cached_->verified_at() : sent_at_), brief_try);
    const bool was_used = cached_ && cached_->used;
    if (cached_) learn_despite_miss(plan, now);
    if (misses_.repeats(version)) stop_waiting_for_row(plan, now);
    cached_.reset();
    misses_.count(version, sent_at_);
    ++streak_;
    if (setback_ != Setback::obstacle) setback_ = Setback::miss;
    for (const auto& hold : plan.renewed) {
        hold->note_failed_renewal(
            "its row could not be written, as when a transaction keeps it locked");
    }

    const bool fenced = !plan.taken_over.empty() && obstacle_sought_at_ &&
                        setback_ == Setback::miss &&
                        sent_at_ - misses_.unchanged_since() > fence_time;
    answer_despite_miss(plan, fenced, now);

    // Before anyone is told that the row is locked, the database is asked for another cause.
    const auto awaited = [](const auto& task) {
        return task->on_done && task->kind != Task::Kind::withdraw;
    };
    const auto stalled_for = now - misses_.since();
    const auto timeout = context_.settings.timeout;
    if ((!plan.granted.empty() || std::ranges::any_of(plan.tasks, awaited)) &&
        (doubt_until_ || stalled_for >= std::min(fence_time, timeout / 2)) &&
        (!obstacle_sought_at_ || now >= *obstacle_sought_at_ + fence_time)) {
        follow_up_ = Action::find_obstacle;
        if (stalled_for > timeout && !fenced) {
            context_.report(EventKind::retried, name_, 0, 0s, last_setback().message);
        }
    }

    // A renewal or a release may have come while the write was in flight.
    const bool must_win =
        !plan.granted.empty() || !plan.renewed.empty() || urgent() || has_due_task(now);
    Duration duration{};
    // The others hold back for a reservation, so it must not be left unused.
    if ((!must_win || fenced) && !was_used && !misses_.reserved(now)) {
        // Tries get slow when a crowd arrives, and would then leave no time for anything else.
        duration = backoff_step(newcomer_contention, misses_.total()) + 2 * try_took;
        // A waiter that has its place must not miss its turn meanwhile.
        if (waiters_.has(List::queued)) duration = std::min(duration, max_poll_interval);
    } else if (misses_.total() > 1) {
        duration = backoff_step(holder_contention, misses_.total() - 1);
    }
    pause(context_.jitter(duration), now);
}

// What the cached row showed is true although the write missed.
void LockMachine::learn_despite_miss(const Plan& plan, Instant now) {
    mark_lost(holds_, cached_->seen(), now);
    for (const auto& task : plan.needless) finish(*task, now);
    check_tasks(now);
    check_holds(now);
    watchers_.on_row(cached_->seen(), cached_->verified_at(), context_);
}

// The transaction that has locked the row may be the caller's own, which cannot end while it waits.
void LockMachine::stop_waiting_for_row(const Plan& plan, Instant now) {
    for (const auto& task : plan.tasks) {
        if (task->if_fenced == IfFenced::wait || !task->on_done) continue;
        find_loss_before_release(*task, now);
        answer(*task, std::nullopt);
    }
}

// Conflicts and reservations change the row sooner than this.
bool LockMachine::row_seems_locked() const {
    return sent_at_ - misses_.unchanged_since() > store::max_reservation;
}

void LockMachine::answer_despite_miss(const Plan& plan, bool fenced, Instant now) {
    if (!plan.next) return;
    const auto waits = [](const WaiterPtr& waiter) {
        return waiter->state != Waiter::State::ended;
    };
    if (plan.granted.empty()) {
        // The lock was busy whatever became of the write. A revocation gets a few more tries.
        // A wait is announced once it has its place, unless a locked row keeps it from getting one.
        for (const auto& queued : plan.queued) {
            if (row_seems_locked() && waits(queued.waiter))
                announce_wait(*queued.waiter, *plan.next);
        }
        if (!plan.revoked.empty() && misses_.total() <= conflicts_before_reservation + 1) return;
        const auto blocker = blocker_of(*plan.next);
        for (const auto& waiter : plan.busy) answer_busy(waiter, blocker.owner, now);
    } else if (fenced) {
        const auto& old = plan.taken_over.front();
        while (first_wait_end() <= sent_at_) {
            answer_busy(waiters_.first(List::by_wait_end), old.owner, now);
        }
        for (const auto& granted : plan.granted) {
            if (!waits(granted.waiter) || std::exchange(granted.waiter->announced, true)) continue;
            context_.report(EventKind::waiting, name_, old.token, plan.next->now - old.since,
                            old.owner);
        }
    } else {
        for (const auto& granted : plan.granted) {
            const auto& waiter = granted.waiter;
            const auto since = std::max(misses_.since(), waiter->began);
            if (waits(waiter) && now > since + context_.settings.timeout &&
                now >= patience(*waiter, since)) {
                end_wait(waiter, last_setback(), 0s, now);
            }
        }
    }
}

void LockMachine::on_failure(const Failure& failure, Instant now) {
    const auto action = std::exchange(sent_, Action::none);
    const auto plan = take_sent_plan();
    if (failure.in_doubt && plan && action != Action::create) note_doubt(*plan, now);
    cached_.reset();
    check_tasks_at_ = now;
    setback_cause_ = failure.message;
    if (action == Action::find_obstacle && failure.kind == ErrorKind::unavailable) {
        obstacle_sought_at_ = now;
        setback_ = Setback::obstacle;
        return;
    }
    setback_ = Setback::failure;
    context_.last_failure_at = now;
    retry_or_give_up(failure, now);
}

// A later write of the row defeats a compare-and-swap. Nothing defeats the others but time.
void LockMachine::note_doubt(const Plan& plan, Instant now) {
    auto until = sent_at_;
    plan.for_each_waiter([&](Waiter& waiter) {
        waiter.may_be_in_row = true;
        // A deadline allows for a clock that is ahead, and may then meet one that is behind.
        if (plan.is_edit || !plan.next) until = now + context_.brief() + 2 * context_.traits.skew;
    });
    doubt_until_ = std::max(doubt_until_.value_or(until), until);
    for (const auto& task : plan.tasks) task->in_doubt = true;
}

void LockMachine::retry_or_give_up(const Failure& failure, Instant now) {
    const bool passing = failure.kind == ErrorKind::unavailable;
    auto shortest = forever;
    const auto goes_on = [&](const Retries& retries, const Backoff& backoff, Instant until) {
        const auto step = retries.pause(backoff, until, context_.brief(), context_.reached, now);
        if (step && passing) shortest = std::min(shortest, *step);
        return step && passing;
    };
    for (const auto& task : tasks_) {
        task->retries.count(std::max(sent_at_, task->began), streak_);
        const bool background = !task->on_done && !context_.closing;
        if (!goes_on(task->retries, {}, background ? never : task->patience)) {
            give_up(*task, failure, now);
        }
    }
    const auto tasks_before = tasks_.size();
    for (const auto& waiter : waiters_.all()) {
        auto& retries = waiter->retries;
        retries.count(std::max(sent_at_, waiter->began), streak_);
        if (!goes_on(retries, waiter->request.backoff,
                     patience(*waiter, retries.failing_since()))) {
            end_wait(waiter, failure, context_.brief(), now);
        }
    }
    const bool callers_retry = shortest != forever;
    shortest = std::min(shortest, watchers_.on_failure(failure, sent_at_, context_, now));
    if (tasks_.size() > tasks_before) shortest = std::min(shortest, Backoff{}.initial);
    if (shortest == forever) shortest = Backoff{}.max;

    const auto duration = std::min(context_.jitter(shortest), retry_renewals(failure, now));
    if (callers_retry) context_.report(EventKind::retried, name_, 0, duration, failure.message);
    pause(duration, now);
    check_tasks_at_ = now;
}

// Pausing for a part of the time overdue is exponential backoff that needs no state.
Duration LockMachine::retry_renewals(const Failure& failure, Instant now) {
    auto shortest = forever;
    Token token = 0;
    for (const auto& hold : holds_) {
        const auto due = hold->renewal_due(now);
        if (due > now) continue;
        hold->note_failed_renewal(failure.message);
        const auto longest = std::min(hold->grant.lease / 20, Backoff{}.max);
        shortest = std::min(shortest, std::clamp<Duration>((now - due) / 4, 1ms, longest));
        token = hold->grant.token;
    }
    if (shortest == forever) return forever;
    // A try that hung has been pause enough.
    const auto duration = std::max<Duration>(context_.jitter(shortest) - (now - sent_at_), 1ms);
    context_.report(EventKind::retried, name_, token, duration, failure.message);
    return duration;
}

void LockMachine::give_up(Task& task, const Failure& failure, Instant now) {
    const bool was_awaited = task.on_done != nullptr;
    if (was_awaited && task.kind != Task::Kind::withdraw) context_.gave_up_at = now;
    answer(task, failure);
    // Renewals do not carry a keep that is owed, so a crash would lose it.
    const bool owed = task.kind == Task::Kind::keep && !was_awaited;
    if (context_.closing || (failure.kind != ErrorKind::unavailable && !owed)) task.finished = true;
}

// The next statement reads the whole row.
void LockMachine::pause(Duration duration, Instant now) {
    paused_until_ = now + duration;
    if (const auto end = first_wait_end(); end > now) paused_until_ = std::min(paused_until_, end);
    poll_position_until_ = {};
    look_at_ = now;
}

Instant LockMachine::patience(const Waiter& waiter, Instant failing_since) const {
    const auto limit = context_.settings.outage_limit;
    if (waiter.request.wait_end != never || limit == forever) return waiter.request.wait_end;
    // A wrong URL must not look like a long wait.
    return context_.reached ? detail::after(failing_since, limit) : Instant{};
}

Failure LockMachine::last_setback() const {
    const auto& database = context_.settings.database;
    switch (setback_) {
        case Setback::none:
            return {ErrorKind::unavailable,
                    fmt::format("{} is unavailable: no answer in time", database)};
        case Setback::miss:
            if (misses_.unchanged_since() > misses_.since() && !row_seems_locked()) {
                return {ErrorKind::unavailable,
                        fmt::format("the row of the lock {} cannot be written in time, since other "
                                    "clients keep changing it: raise the timeout, or try again",
                                    detail::quote(name_))};
            }
            return {
                ErrorKind::unavailable,
                fmt::format("the row of the lock {} cannot be written, since other transactions "
                            "keep it locked: end any open transaction on {}, or try again",
                            detail::quote(name_), database)};
        default:
            return {ErrorKind::unavailable, setback_cause_};
    }
}

}  // namespace caslock::engine
