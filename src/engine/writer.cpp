#include "engine/writer.hpp"

#include "base/text.hpp"

#include <utility>

namespace caslock::engine {

void Writer::begin(Instant now) {
    sent_at_ = now;
    follow_up_ = Action::none;
}

void Writer::send(Plan plan) {
    plan.for_each_waiter([](Waiter& waiter) { waiter.sent = waiter.in_flight = true; });
    sent_ = {Action::write, std::make_unique<Plan>(std::move(plan))};
}

Writer::Sent Writer::take_sent() {
    if (sent_.plan) sent_.plan->for_each_waiter([](Waiter& waiter) { waiter.in_flight = false; });
    return std::exchange(sent_, {});
}

void Writer::on_success() {
    guess_missed_ = false;
    setback_ = Setback::none;
    misses_ = {};
    explained_at_.reset();
    ++streak_;
}

void Writer::on_swapped() {
    if (doubt_until_ <= sent_at_) doubt_until_.reset();
}

Writer::Miss Writer::on_miss(const Plan& plan, const CachedRow& cached, bool conflict,
                             Instant now) {
    const auto version = cached.seen().row.version;
    const bool locked = misses_.repeats(version);
    guess_missed_ = false;
    conflict ? misses_.count_conflict(now - cached.verified_at()) : misses_.count_edit();
    misses_.count(version, sent_at_);
    ++streak_;
    if (setback_ != Setback::obstacle) setback_ = Setback::miss;
    const bool fenced = !plan.taken_over.empty() && explained_at_ && setback_ == Setback::miss &&
                        sent_at_ - misses_.unchanged_since() > fence_time;

    // Before anyone is told that the row is locked, the database is asked for another cause.
    const bool awaited = !plan.granted.empty() || std::ranges::any_of(plan.tasks, &Task::awaited);
    const auto stalled_for = now - misses_.since();
    const auto timeout = context_.settings.timeout;
    if (awaited && (doubt_until_ || stalled_for >= std::min(fence_time, timeout / 2)) &&
        (!explained_at_ || now >= *explained_at_ + fence_time)) {
        follow_up_ = Action::explain_miss;
    }
    // The process may have been suspended meanwhile, which says nothing of the database.
    const auto took = std::min(now - cached.verified_at(), brief_try);
    return {locked, fenced, follow_up_ == Action::explain_miss && stalled_for > timeout, took};
}

Duration Writer::pause_after(const Miss& miss, bool must_win, Instant now) const {
    // The others hold back for a reservation, so it must not be left unused. Tries get slow when a
    // crowd arrives, and would then leave no time for anything else.
    if (!must_win && !misses_.reserved(now))
        return backoff_step(newcomer_contention, misses_.total()) + 2 * miss.took;
    return misses_.total() > 1 ? backoff_step(holder_contention, misses_.total() - 1) : 0s;
}

void Writer::on_miss_explained(Instant now) {
    explained_at_ = now;
    setback_ = Setback::miss;
}

bool Writer::on_failure(const Sent& sent, const Failure& failure, Instant now) {
    cause_ = failure.message;
    if (sent.action == Action::explain_miss && failure.kind == ErrorKind::unavailable) {
        explained_at_ = now;
        setback_ = Setback::obstacle;
        return false;
    }
    setback_ = Setback::failure;
    if (!failure.in_doubt || !sent.plan) return true;

    // A later write of the row defeats a swap. Nothing defeats an edit that adds an id but time.
    // Its deadline allows for a clock that is ahead, and may then meet one that is behind.
    const auto& plan = *sent.plan;
    const auto until = plan.edit->kind == rules::Edit::Kind::adds_id
                           ? now + plan.window + 2 * context_.traits.skew
                           : sent_at_;
    doubt_until_ = std::max(doubt_until_.value_or(until), until);
    plan.for_each_waiter([](Waiter& waiter) { waiter.may_be_in_row = true; });
    for (const auto& task : plan.tasks) task->in_doubt = true;
    return true;
}

void Writer::forget_flight(Instant now) {
    take_sent();
    follow_up_ = Action::none;
    doubt_until_ = std::max(doubt_until_.value_or(now),
                            now + context_.settings.timeout + 2 * context_.traits.skew);
}

bool Writer::row_seems_locked() const {
    return sent_at_ - misses_.unchanged_since() > rules::max_reservation;
}

bool Writer::healthy() const {
    return setback_ == Setback::none || (setback_ == Setback::miss && !row_seems_locked());
}

// After a failure there is a last try, and after a miss a search for its cause. With no setback at
// all the statement has been waiting for a connection, and may go on for as long as all those
// ahead of it get through.
Instant Writer::overdue_at(Instant limit) const {
    if (explained_at_ && setback_ != Setback::failure) return limit;
    const bool others_failed = context_.last_failure_at > limit - context_.settings.timeout;
    if (setback_ == Setback::none && !others_failed) {
        limit = std::max(limit, context_.last_write_at);
    }
    return limit + context_.brief();
}

Failure Writer::last_setback() const {
    const auto& database = context_.settings.database;
    const auto unavailable = [](std::string message) {
        return Failure{ErrorKind::unavailable, std::move(message)};
    };
    if (setback_ == Setback::none)
        return unavailable(fmt::format("{} is unavailable: no answer in time", database));
    if (setback_ != Setback::miss) return unavailable(cause_);
    if (misses_.unchanged_since() > misses_.since() && !row_seems_locked()) {
        return unavailable(fmt::format(
            "the row of the lock {} cannot be written in time, since other clients keep "
            "changing it: raise the timeout, or try again",
            detail::quote(name_)));
    }
    return unavailable(
        fmt::format("the row of the lock {} cannot be written, since other transactions keep it "
                    "locked: end any open transaction on {}, or try again",
                    detail::quote(name_), database));
}

}  // namespace caslock::engine
