// The next statement of a LockMachine.
#include "engine/lock_machine.hpp"
#include "engine/write.hpp"
#include "rules/queue.hpp"

#include <utility>

namespace caslock::engine {

using Action = LockMachine::Action;

Action LockMachine::next_action(Instant now) const {
    if (sent_ != Action::none || now < paused_until_) return Action::none;
    if (follow_up_ != Action::none) return follow_up_;

    if (cached_ && !cached_->used &&
        cached_->age(now) <= std::max(max_cached_age, context_.settings.timeout)) {
        return Action::write;
    }
    const bool has_cached = cached_ && cached_->age(now) <= max_cached_age;
    const auto read = misses_.wants_reservation(now) ? Action::reserve : Action::read;
    if (has_changes(now)) {
        if (const auto fast = fast_action(has_cached, now); fast != Action::none) return fast;
        return has_cached ? Action::write : read;
    }
    if (now >= first_wait_end()) return read;
    if (now < look_at_) return Action::none;
    if (waiters_.empty()) return Action::watch;
    // In a quick queue, reading and parsing all the claims would cost more than the hand-offs.
    if (now < poll_position_until_) return poll_.at_head() ? Action::take_turn : Action::position;
    return read;
}

bool LockMachine::has_changes(Instant now) const {
    return renewal_due_ || claims_changed_ || waiters_.has(List::arrived) || has_due_task(now);
}

bool LockMachine::has_due_task(Instant now) const {
    return std::ranges::any_of(tasks_, [&](const auto& task) { return task->not_before <= now; });
}

Instant LockMachine::first_wait_end() const {
    const auto waiter = waiters_.first(List::by_wait_end);
    return waiter ? waiter->request.wait_end : never;
}

// The fast path needs no reading, and no other client's write can defeat it.
Action LockMachine::fast_action(bool has_cached, Instant now) const {
    if (tasks_.size() == 1 && tasks_.front()->kind == Task::Kind::release && tasks_.front()->hold) {
        const auto* queue = has_cached ? &cached_->seen().row.queue : nullptr;
        const bool local_hand_off = queue != nullptr && !waiters_.empty() &&
                                    (queue->empty() || context_.is_ours(queue->front()));
        const auto& hold = *tasks_.front()->hold;
        const bool plain = hold.grant.mode == Mode::exclusive && hold.keep_owed_until <= now;
        return plain && !local_hand_off ? Action::release : Action::none;
    }
    if (urgent() && holds_.size() == 1) {
        const auto& hold = holds_.front();
        const auto renews_it = [&](const auto& task) {
            return task->kind == Task::Kind::renew && task->hold == hold;
        };
        const bool alone = std::ranges::all_of(tasks_, renews_it);
        return alone && hold->grant.mode == Mode::exclusive && hold->held(now) ? Action::renew
                                                                               : Action::none;
    }
    const auto first = waiters_.first(List::arrived);
    const bool alone = tasks_.empty() && holds_.empty() && !waiters_.has(List::queued) &&
                       !waiters_.has(List::overflow);
    const bool suits =
        first && !first->sent && first->plain() && first->request.grant.mode == Mode::exclusive;
    return alone && suits && !has_cached ? Action::acquire : Action::none;
}

std::optional<Command> LockMachine::start(Instant now) {
    const auto action = next_action(now);
    follow_up_ = Action::none;
    sent_at_ = now;
    if (action == Action::write) return start_write(now);

    sent_ = action;
    switch (action) {
        case Action::acquire:
        case Action::release:
        case Action::renew:
        case Action::take_turn:
            return start_fast(action, now);
        case Action::read:
        case Action::watch:
            woken_ = false;
            return command::Read{action == Action::read ? store::Access::write
                                                        : store::Access::look};
        case Action::reserve:
            return command::Reserve{misses_.reservation()};
        case Action::position:
            return command::Position{waiters_.first(List::queued)->id()};
        case Action::find_obstacle:
            return command::FindObstacle{};
        case Action::disconnect:
            return command::Disconnect{};
        default:
            return std::nullopt;
    }
}

Command LockMachine::start_fast(Action action, Instant now) {
    cached_.reset();
    if (action == Action::release) {
        send({.tasks = tasks_});
        return command::Fast{store::Fast::release, {.id = tasks_.front()->id}};
    }
    if (action == Action::renew) {
        const auto& grant = holds_.front()->grant;
        send({.lease_start = now, .tasks = tasks_, .renewed = holds_});
        return command::Fast{store::Fast::renew, {.id = grant.id, .lease = grant.lease}};
    }
    const auto waiter = waiters_.first(action == Action::acquire ? List::arrived : List::queued);
    send({.lease_start = now, .granted = {{waiter}}});
    if (action == Action::take_turn) return command::TakeTurn{waiter->request.grant};
    return command::Fast{store::Fast::acquire, waiter->request.grant};
}

Plan LockMachine::plan(Instant now) {
    // Release 1.0 counts a run as one waiter, and would take a seat that is due to the others.
    if (const auto first = waiters_.first(List::queued)) {
        waiters_.split_first(std::min(first->request.grant.limit, max_queue_length));
    }
    const bool only_waits = holds_.empty() && watchers_.empty() && !waiters_.has(List::revoking) &&
                            !waiters_.has(List::backing_off);
    const bool may_rest = context_.settings.may_rest && only_waits && context_.leases.empty() &&
                          context_.holders_waiting.empty();
    const bool reserved_by_us = misses_.reserved(cached_->verified_at());
    const bool reserved = cached_->seen().reserved();
    auto made = make_plan({waiters_, holds_, tasks_, renewal_due_, doubt_until_.has_value(),
                           reserved && !reserved_by_us, may_rest, rest_},
                          *cached_, context_, now);
    // Only a write ends our reservation early.
    if (reserved && reserved_by_us && !needs_write(made)) {
        rules::bump_version(made.next->row, made.next->now);
    }
    return made;
}

bool LockMachine::needs_write(const Plan& plan) const {
    return plan.next->row.version != cached_->seen().row.version;
}

std::optional<Command> LockMachine::start_write(Instant now) {
    auto made = plan(now);
    if (!needs_write(made)) {
        commit_unwritten(made, now);
        return std::nullopt;
    }
    const auto& seen = cached_->seen();
    if (!seen.exists) {
        sent_ = Action::create;
        send(std::move(made));
        return command::Create{};
    }
    const auto others = misses_.reserved(cached_->verified_at()) ? Time{} : seen.reserved_until;
    const auto contention = misses_.total() > 0 ? Contention::seen : Contention::none;
    const bool may_edit = context_.traits.edits && misses_.may_edit();
    auto command = may_edit ? edit_one_claim(made, seen, contention, context_) : std::nullopt;
    if (others > seen.now && !made.ignores_reservation) {
        // An edit needs no reservation of its own, which would only hold up the rest in turn.
        command ? misses_.count_edit() : misses_.count_conflict(now - cached_->verified_at());
        on_miss(made, seen.row.version, now);
        return std::nullopt;
    }
    if (seen.reserved_until > seen.now) command.reset();
    made.is_edit = command.has_value();
    made.next->reserved_until = others > seen.now ? others : Time{};
    if (!command) command = compare_and_swap(made, seen, context_);
    sent_ = Action::write;
    claims_changed_ = false;
    if (!made.is_edit) woken_ = false;
    send(std::move(made));
    return command;
}

void LockMachine::send(Plan plan) {
    plan.for_each_waiter([](Waiter& waiter) { waiter.sent = waiter.in_flight = true; });
    sent_plan_ = std::make_unique<Plan>(std::move(plan));
}

std::unique_ptr<Plan> LockMachine::take_sent_plan() {
    if (sent_plan_) sent_plan_->for_each_waiter([](Waiter& waiter) { waiter.in_flight = false; });
    return std::move(sent_plan_);
}

Duration LockMachine::time_limit(Instant now) const {
    const auto timeout = context_.settings.timeout;
    const auto brief = context_.brief();
    // Tries that nobody waits for start short, since closing waits for the one under way. They
    // grow for a distant server.
    auto limit = waiters_.empty() && holds_.empty() && watchers_.empty() ? brief : timeout;
    auto answer_by = detail::after(now, timeout);
    if (const auto end = first_wait_end(); end != never) {
        answer_by = std::min(answer_by, end + timeout);
    }
    for (const auto& task : tasks_) {
        const bool awaited = task->on_done && task->kind != Task::Kind::withdraw;
        const auto grown = backoff_step({brief, timeout}, task->retries.failures() + 1);
        limit = std::max(limit, awaited ? timeout : grown);
        if (awaited) answer_by = std::min(answer_by, task->answer_by);
    }
    limit = std::min(limit, std::max(answer_by - now, brief));

    // A renewal takes the connection that every lease of the client counts on.
    if (urgent() && !context_.leases.empty()) {
        limit = std::min(limit, statement_limit_for(context_.leases.begin()->first));
    }
    for (const auto& hold : holds_) {
        if (hold->grant.renewal != Renewal::background) continue;
        limit = std::min(limit, statement_limit_for(hold->grant.lease));
    }
    return limit;
}

}  // namespace caslock::engine
