// What a LockMachine makes of the database's replies.
#include "base/text.hpp"
#include "engine/blocker.hpp"
#include "engine/lock_machine.hpp"
#include "engine/loss.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"

#include <utility>

namespace caslock::engine {

void LockMachine::on_reply(Reply reply, Instant now) {
    const auto action = std::exchange(sent_, Action::none);
    const auto plan = take_sent_plan();
    if (!tasks_.empty()) check_tasks_at_ = now;
    switch (action) {
        case Action::acquire:
        case Action::release:
        case Action::renew:
        case Action::take_turn:
            return on_fast(action, *plan, std::move(reply), now);
        case Action::read:
            return on_read(std::move(reply.seen), now);
        case Action::watch:
            if (!reply.seen.damage.empty()) return on_read(std::move(reply.seen), now);
            cached_.reset();  // It is older than this.
            watchers_.on_row(reply.seen, sent_at_, context_);
            look_at_ = woken_ ? now : now + watch_interval;
            return;
        case Action::write:
            return on_write(*plan, reply.value, now);
        case Action::create:
            // If it was missing again, another transaction is creating it.
            if (std::exchange(created_, true)) return on_miss(*plan, 0, now);
            context_.last_write_at = now;
            cached_.reset();
            follow_up_ = Action::read;
            return;
        case Action::reserve:
            if (reply.value) misses_.reserve(sent_at_);
            follow_up_ = Action::read;
            return;
        case Action::position:
            return on_position(reply.value, now);
        case Action::find_obstacle:
            obstacle_sought_at_ = now;
            setback_ = Setback::miss;
            return;
        default:
            return;
    }
}

void LockMachine::on_read(store::Snapshot seen, Instant now) {
    if (!seen.damage.empty()) {
        mark_lost(holds_, seen, now);
        check_holds(now);
        const auto message = damage_message(name_, context_.settings.table, seen.damage);
        return retry_or_give_up({ErrorKind::table, message}, now);
    }
    if (!seen.refusal.empty()) {
        for (const auto& waiter : waiters_.all()) {
            end_wait(waiter, {ErrorKind::refused, seen.refusal}, context_.brief(), now);
        }
    }
    // Waiters that were dropped join again at the end, unless a rest is why they were late.
    const auto ours = context_.ours();
    if (!rest_ && std::ranges::none_of(seen.row.queue, ours)) {
        while (const auto waiter = waiters_.first(List::queued)) {
            waiters_.move(waiter, Waiter::State::arrived);
        }
    }
    cached_ = std::make_unique<CachedRow>(std::move(seen), sent_at_, now);
    // A plan that needs a write is made when there is a connection, with what has come by then.
    if (renewal_due_ || !tasks_.empty()) return;
    if (auto made = plan(now); !needs_write(made)) commit_unwritten(made, now);
}

void LockMachine::on_fast(Action action, Plan& plan, Reply reply, Instant now) {
    if (reply.value) {
        if (!plan.granted.empty()) plan.granted.front().token = *reply.value;
        context_.last_write_at = now;
        commit(plan, now);
        poll_position_until_ = {};
        if (!waiters_.empty() && action != Action::renew) look_at_ = now;
        return;
    }
    if (action == Action::take_turn) return on_position(0, now);

    // If the hold is still there the row was locked, and the fast path is worth another try.
    const auto& seen = reply.seen;
    if (action != Action::acquire && waiters_.empty() && tasks_.size() == plan.tasks.size()) {
        const auto& id = action == Action::renew ? plan.renewed[0]->grant.id : plan.tasks[0]->id;
        if (rules::status_of(seen.row, seen.now, id) == rules::GrantStatus::held) {
            return on_miss(plan, seen.row.version, now);
        }
    }
    on_read(std::move(reply.seen), now);
}

void LockMachine::on_write(Plan& plan, std::optional<std::int64_t> version, Instant now) {
    if (!version) {
        plan.is_edit ? misses_.count_edit() : misses_.count_conflict(now - cached_->verified_at());
        return on_miss(plan, cached_->seen().row.version, now);
    }
    context_.last_write_at = now;
    if (plan.is_edit) {
        // The database chose these.
        if (!plan.granted.empty()) plan.granted.front().token = *version;
        if (!plan.queued.empty())
            plan.queued[0].since = plan.queued[0].run = Time{Duration{*version}};
    } else if (doubt_until_ <= sent_at_) {
        doubt_until_.reset();
    }
    commit(plan, now);
    if (plan.is_edit) {
        // Only the database knows the row that an edit has made.
        watchers_.on_row(cached_->seen(), cached_->verified_at(), context_);
    } else {
        watchers_.on_row(*plan.next, sent_at_, context_);
    }
    schedule_look(plan, now);
    // The version says nothing of SQL sessions, so only a new read can.
    if (plan.is_edit || !context_.traits.edits || !plan.next->sessions.empty() ||
        (waiters_.empty() && !has_changes(now))) {
        return cached_.reset();
    }
    cached_->written(std::move(*plan.next), *version, sent_at_, now);
}

void LockMachine::on_position(std::optional<std::int64_t> position, Instant now) {
    const bool was_head = poll_.at_head();
    const bool moved = position && poll_.move_to(static_cast<std::size_t>(*position), now);
    if (position == 0 && !was_head) return;
    // It may be our turn with the row locked, and no second notification will come.
    if (!position || woken_) {
        poll_position_until_ = {};
        return;
    }
    wants_notifications_ = poll_.slow(now);
    const auto interval = poll_.interval(wants_notifications_ && context_.listening, now);
    const auto look_at = now + context_.jitter(interval);
    if (moved) poll_position_past(look_at);
    look_at_ = std::min(look_at, poll_position_until_);
}

// If every waiter read the whole queue, a hand-off would cost the square of its length.
void LockMachine::poll_position_past(Instant look_at) {
    if (poll_position_until_ == Instant{} || !watchers_.empty() || waiters_.has(List::revoking))
        return;
    poll_position_until_ =
        std::max(poll_position_until_, std::min(look_at + position_polling_time, read_by_));
}

void LockMachine::commit_unwritten(Plan& plan, Instant now) {
    claims_changed_ = false;
    commit(plan, now);
    watchers_.on_row(*plan.next, cached_->verified_at(), context_);
    const auto look_at = look_at_;
    schedule_look(plan, now);
    // An old cached row is no look at the row, and what it could not decide needs a read.
    const bool old = std::exchange(cached_->used, true);
    if (old) look_at_ = std::min(look_at_, look_at);
    if (old || (waiters_.empty() && !has_changes(now))) cached_.reset();
}

// The plan has come true, so everyone in it can be told.
void LockMachine::commit(Plan& plan, Instant now) {
    setback_ = Setback::none;
    misses_ = {};
    created_ = false;
    obstacle_sought_at_.reset();
    ++streak_;

    for (const auto& hold : plan.renewed) {
        if (!hold->extend(plan.lease_start, now)) continue;
        context_.report(EventKind::renewed, name_, hold->grant.token, now - plan.lease_start);
    }
    if (plan.next) mark_lost(holds_, *plan.next, now);
    for (const auto& task : plan.tasks) finish(*task, now);
    if (!plan.tasks.empty()) check_tasks(now);
    for (const auto& old : plan.taken_over) {
        context_.report(EventKind::taken_over, name_, old.token, plan.next->now - old.expires_at,
                        old.owner);
    }
    for (const auto& granted : plan.granted) hand_out(granted, plan.lease_start, now);
    if (plan.next) place_waiters(plan, now);
    check_holds(now);
}

// A grant that is provisional, or came late, is not handed out. The next plan adopts it by
// renewing.
void LockMachine::hand_out(const Plan::Granted& granted, Instant lease_start, Instant now) {
    const auto& waiter = granted.waiter;
    if (waiter->state == Waiter::State::ended) return;
    const auto& request = waiter->request;
    const auto& asked = request.grant;
    const bool late = lease_deadline(lease_start, asked.lease) - now <= asked.lease / 2;
    if (granted.provisional || late) {
        waiter->may_be_in_row = true;
        waiters_.move(waiter, Waiter::State::arrived);
        const bool first_of_two = granted.provisional && !std::exchange(waiter->half_granted, true);
        const bool has_time = now - context_.settings.timeout < request.wait_end;
        if (first_of_two || (++waiter->late_grants < max_late_grants && has_time)) return;
        const auto message =
            fmt::format("the database answers too slowly for a lease of {}: give a longer one",
                        format_duration(asked.lease));
        return end_wait(waiter, {ErrorKind::unavailable, message}, context_.brief(), now);
    }
    auto hold = std::make_shared<Hold>(
        Grant{name_, asked.id, asked.owner, asked.mode, request.renewal, granted.token, asked.lease,
              lease_start, detail::after(lease_start, request.max_hold)});
    if (!asked.detached) {
        holds_.push_back(hold);
        context_.add(*hold);
    }
    context_.report(EventKind::granted, name_, granted.token, now - waiter->began);
    answer(waiter, {.hold = std::move(hold)}, 0s, now);
}

void LockMachine::finish(Task& task, Instant now) {
    if (task.finished) return;
    const bool was_awaited = task.on_done != nullptr;
    answer(task, std::nullopt);
    // A grant that names no version can land after this write, so the task is done once more.
    const auto seen_at = cached_ ? cached_->verified_at() : sent_at_;
    if ((task.kind == Task::Kind::withdraw && doubt_until_) ||
        (task.kind == Task::Kind::release && doubt_until_ > seen_at)) {
        task.not_before = *doubt_until_;
        const auto end =
            task.not_before + (context_.closing ? context_.brief() : rules::waiter_lease);
        task.expires = context_.closing ? end : std::max(task.expires, end);
    } else {
        task.finished = true;
    }
    find_loss_before_release(task, now);
    const auto hold = std::exchange(task.hold, {});
    if (!hold) return;
    if (task.keep_until >= hold->keep_owed_until) hold->keep_owed_until = {};

    using Signal = Context::Signal;
    context_.report_loss(hold, was_awaited ? Signal::by_caller : Signal::by_runtime, now);
    if (task.kind != Task::Kind::release && task.kind != Task::Kind::withdraw) return;
    if (hold->why_lost(now).empty()) {
        const auto& grant = hold->grant;
        context_.report(EventKind::released, name_, grant.token, task.began - grant.granted_at);
    }
    if (const auto next = waiters_.first(List::backing_off)) {
        waiters_.move(next, Waiter::State::arrived, now);
    }
}

void LockMachine::find_loss_before_release(const Task& task, Instant now) {
    if (task.kind != Task::Kind::release || !task.hold || !cached_) return;
    const auto& seen = cached_->seen();
    const auto& grant = task.hold->grant;
    if (rules::status_of(seen.row, seen.now, task.id) != rules::GrantStatus::held &&
        ((!task.in_doubt && now < task.lease_end) ||
         lost_before_release(grant, seen, now - task.began + context_.traits.skew))) {
        task.hold->lose(explain_loss(grant, seen), Hold::Lease::over, now);
    }
}

void LockMachine::place_waiters(const Plan& plan, Instant now) {
    const auto& next = *plan.next;
    // One that has ended meanwhile is being withdrawn.
    const auto goes_on = [&](const WaiterPtr& waiter) {
        if (waiter->state == Waiter::State::ended) return false;
        announce_wait(*waiter, next);
        return true;
    };
    for (const auto& [waiter, since, run] : plan.queued) {
        if (!goes_on(waiter)) continue;
        waiters_.enqueue(waiter, since, run);
        if (waiter->request.holds_others) context_.holder_began_wait = true;
    }
    for (const auto& waiter : plan.overflow) {
        if (goes_on(waiter)) waiters_.move(waiter, Waiter::State::overflow);
    }
    for (const auto& waiter : plan.backing_off) {
        if (!goes_on(waiter)) continue;
        const auto step = backoff_step(waiter->request.backoff, ++waiter->attempts);
        waiters_.move(waiter, Waiter::State::backing_off,
                      std::min(now + context_.jitter(step), waiter->request.wait_end));
    }
    for (const auto& grant : plan.revoked) {
        context_.report(EventKind::broke, name_, grant.token, next.now - grant.since, grant.owner);
    }
    if (plan.busy.empty()) return;
    const auto blocker = blocker_of(next);
    for (const auto& waiter : plan.busy) answer_busy(waiter, blocker.owner, now);
}

void LockMachine::announce_wait(Waiter& waiter, const store::Snapshot& seen) {
    if (std::exchange(waiter.announced, true)) return;
    const auto blocker = blocker_of(seen);
    context_.report(EventKind::waiting, name_, blocker.token, blocker.age, blocker.owner);
}

void LockMachine::answer_busy(const WaiterPtr& waiter, std::string_view blocker, Instant now) {
    if (waiter->state == Waiter::State::ended) return;
    if (waiter->request.reports_busy) {
        context_.report(EventKind::busy, name_, 0, now - waiter->began, blocker);
    }
    answer(waiter, {}, std::max(context_.brief(), letting_go_time(context_.settings.timeout)), now);
}

void LockMachine::schedule_look(const Plan& plan, Instant now) {
    const auto& [row, time] = std::tie(plan.next->row, plan.next->now);
    auto read_at = watchers_.empty() ? never : now + watch_interval;
    for (auto waiter = waiters_.first(List::revoking); waiter;
         waiter = waiters_.after(List::revoking, *waiter)) {
        read_at = std::min(read_at, waiter->revoker.next_count());
    }
    look_at_ = woken_ ? now : read_at;
    poll_position_until_ = {};
    wants_notifications_ = false;
    rest_ = plan.rest;
    if (rest_) {
        look_at_ = std::min(look_at_, rest_->since + rest_->length);
        follow_up_ = Action::disconnect;
        return;
    }
    if (!plan.position) return;

    poll_.move_to(*plan.position, now);
    const auto first = waiters_.first(List::queued);
    // An SQL session notifies nobody, and the row does not tell how long it has had the lock.
    const bool behind_session = first && plan.next->gate_closed_by() != nullptr;
    poll_.set_last_hand_off(behind_session ? first->began : now - rules::since_hand_off(row, time));
    // The release of a hold of our own needs no look.
    const auto is_others = [&, at = time](const rules::Grant* grant) {
        return grant->active(at) &&
               !(context_.is_ours(*grant) && grant->state == rules::State::held);
    };
    const bool behind_own = !holds_.empty() &&
                            std::ranges::none_of(rules::grants(row), is_others) &&
                            (poll_.at_head() || row.shared.empty());
    wants_notifications_ = !behind_own && !behind_session && poll_.slow(now);
    const auto interval = context_.jitter(
        behind_own ? max_poll_interval
                   : poll_.interval(wants_notifications_ && context_.listening, now));
    const auto until_change = rules::next_change(row, time) - time;
    read_at =
        std::min(read_at, now + std::min(until_change, std::max(interval, position_polling_time)));
    look_at_ = std::min({look_at_, now + interval, read_at});

    if (waiters_.size() == 1 && first && !behind_session && first->plain() &&
        !first->may_be_in_row && first->request.grant.mode == Mode::exclusive && holds_.empty() &&
        row.shared.empty() && context_.traits.edits && !store::version_leads(row, time)) {
        poll_position_until_ = read_at;
        read_by_ = now + moving_queue_polling_time;
        // Only a read decides on a rest.
        if (const auto rest_at = first->began + wait_to_rest; rest_at > now)
            read_by_ = std::min(read_by_, rest_at);
        if (!poll_.at_head() && !poll_.slow(now) && !woken_) poll_position_past(look_at_);
    }
}

}  // namespace caslock::engine
