#include "client/acquisition.hpp"

#include "base/text.hpp"
#include "client/bed.hpp"
#include "client/impasse.hpp"
#include "client/pace.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"

#include <utility>

namespace caslock::detail {
namespace {

// How long an expired hold's row must stay locked to count as fenced, and so as busy.
constexpr Duration fence_patience = 1s;
// How long a waiter may go on with cheap looks, which show no expiry or missed turn.
constexpr Duration glancing_time = 250ms;
constexpr Duration enqueue_within = 500ms;
constexpr int max_enqueues = 8;
constexpr Duration provisional_lease = 30s;

std::string new_id(const Table& table, const Ask& ask) {
    auto id = table.new_id();
    if (ask.detached) id.back() = detached_mark;
    return id;
}

// A commit can stall, as for a missing standby, and land long after its caller has given up. So a
// grant is first written with no more than a crash would cost, and extended once that came through.
std::optional<rules::Request> provisional(rules::Request request) {
    const auto lease =
        request.detached ? std::min(request.lease, provisional_lease) : request.lease;
    if (lease == request.lease && request.min_hold <= lease) return std::nullopt;
    request.lease = lease;
    request.min_hold = std::min(request.min_hold, lease);
    return request;
}

class Acquisition {
public:
    Acquisition(Core& core, const Ask& ask)
        : core_{core},
          table_{core.table},
          ask_{ask},
          options_{ask.options},
          request_{new_id(table_, ask), std::string{ask.owner}, options_.mode,
                   options_.limit,      options_.lease,         options_.min_hold,
                   options_.note,       ask.detached,           options_.token_above} {
        if (options_.break_after) breaker_.emplace(*options_.break_after, options_.backoff);
    }

    std::optional<Granted> run() {
        try {
            while (!granted_ && !busy_) step_or_pause();
        } catch (...) {
            withdraw();
            throw;
        }
        if (busy_) {
            withdraw();
            report(EventKind::busy, 0, now() - began_, blocker_);
        } else {
            report(EventKind::granted, granted_->token, now() - began_);
        }
        return std::move(granted_);
    }

private:
    void step_or_pause() {
        if (options_.cancel.stop_requested() || core_.closing().stop_requested()) {
            fail(ErrorKind::cancelled, "the wait for the lock {} was cancelled", quote(ask_.name));
        }
        const Call call{retries_.deadline()};
        try {
            step(call);
        } catch (const Error& error) {
            if (is_in_doubt(error)) note_doubt(call);
            const auto pause = retries_.after(error, patience(), table_.store().reached());
            if (!pause) throw;
            report(EventKind::retried, 0, *pause, error.what());
            sleep_for(*pause);
        }
    }

    void note_doubt(Call call) {
        in_doubt_ = true;
        if (swapping_) return;
        late_grant_until_ =
            std::min(call.deadline + store::max_batch_overrun, now() + store::fast_grant_window);
    }

    [[nodiscard]] Instant patience() const {
        if (ask_.wait_end != never || core_.options.outage_limit == forever) return ask_.wait_end;
        // A wrong URL must not look like a long wait.
        if (!table_.store().reached()) return {};
        return after(retries_.failing_since(), core_.options.outage_limit);
    }

    void step(Call call) {
        swapping_ = false;
        if (now() < glance_until_) return glance(call);
        if (!std::exchange(first_step_, false) || !suits_fast_path()) {
            return decide(table_.read(ask_.name, race_, call), call);
        }
        const auto step = fast_step();
        const auto asked_at = now();
        left_traces_ = true;
        const auto outcomes = table_.store().apply(store::Fast::acquire, {&step, 1}, call);
        const auto& [done, token, seen] = outcomes.front();
        if (done) return accept(token, asked_at);
        left_traces_ = false;
        decide(seen, call);
    }

    [[nodiscard]] bool suits_fast_path() const {
        return request_.mode == Mode::exclusive && request_.min_hold == 0s && !request_.detached &&
               request_.token_above == 0;
    }

    void decide(const Snapshot& seen, Call call) {
        table_.require_whole(seen);
        if (!seen.exists) {
            table_.store().create(ask_.name, call);
            if (std::exchange(created_, true)) stall();
            return;
        }
        const bool last_try = seen.asked_at >= ask_.wait_end;
        auto next = seen.row;
        const bool first_of_two = provisional_ && rules::status_of(next, seen.now, request_.id) !=
                                                      rules::GrantStatus::held;
        const auto attempt = rules::acquire(next, seen.now, first_of_two ? *provisional_ : request_,
                                            if_busy(last_try));
        // In bed before the write, so that no wake-up after it is missed.
        if (!attempt.token && !last_try) bed();

        if (may_enqueue(seen, next)) return enqueue(seen, next, attempt, call);
        race_.urgent = attempt.token && next.queue.size() < seen.row.queue.size();

        const bool had_traces = std::exchange(left_traces_, true);
        swapping_ = true;
        if (!table_.commit(seen, next, durability(attempt, first_of_two), race_, call)) {
            left_traces_ = had_traces;
            return lost_race(seen, attempt, last_try);
        }
        left_traces_ = attempt.token || attempt.position;
        if (attempt.token) {
            for (const auto& old : attempt.taken_over) {
                report(EventKind::taken_over, old.token, seen.now - old.expires_at, old.owner);
            }
            if (!first_of_two) return accept(*attempt.token, seen.asked_at);
            // An earlier one has then expired before it could be extended.
            if (std::exchange(provisionally_granted_, true)) count_late_grant();
            return progressed();
        }

        note_blocker(next, seen.now, last_try);
        if (breaker_) break_holds(seen, call);
        if (ask_.holds_others && attempt.position) {
            deadlocks_.look(table_, next.queue[*attempt.position], call);
        }
        progressed();
        busy_ = last_try;
        if (!busy_) await_change(next, seen.now, attempt.position);
    }

    void break_holds(const Snapshot& seen, Call call) {
        const auto broken = breaker_->failed(table_, seen, request_, call);
        core_.keeper.notice_revoked(broken, seen.now);
        for (const auto& grant : broken) {
            report(EventKind::broke, grant.token, seen.now - grant.since, grant.owner);
        }
    }

    [[nodiscard]] rules::IfBusy if_busy(bool last_try) const {
        if (last_try || !options_.queue) return rules::IfBusy::leave;
        return ask_.holds_others ? rules::IfBusy::queue_as_holder : rules::IfBusy::queue;
    }

    [[nodiscard]] Durability durability(const rules::Attempt& attempt, bool first_of_two) const {
        if (!attempt.token) return Durability::relaxed;
        if (first_of_two) return Durability::process;
        return request_.detached || request_.min_hold > 0s ? Durability::full : Durability::process;
    }

    // A grant that came late is not handed out. The next step adopts it by renewing it.
    void accept(Token token, Instant asked_at) {
        if (lease_deadline(asked_at, request_.lease) - now() > request_.lease / 2) {
            granted_ = {request_.id, token, asked_at};
        } else {
            count_late_grant();
        }
    }

    void count_late_grant() {
        if (++late_grants_ <= 2) return;
        fail(ErrorKind::unavailable,
             "the database answers too slowly for a lease of {}: give a longer one",
             format_duration(request_.lease));
    }

    void lost_race(const Snapshot& seen, const rules::Attempt& attempt, bool last_try) {
        if (std::exchange(raced_version_, seen.row.version) != seen.row.version) {
            unchanged_since_ = seen.asked_at;
        }
        const bool fenced =
            !attempt.taken_over.empty() && seen.asked_at - unchanged_since_ > fence_patience;
        if ((attempt.token && !fenced) || race_.reserved()) return stall();
        if (fenced) table_.require_no_obstacle(ask_.name);

        note_blocker(seen.row, seen.now, last_try);
        if (fenced) blocker_ = attempt.taken_over.front().owner;
        progressed_but_raced();
        busy_ = last_try;
        // Tries get slow when a crowd arrives, and would then leave no time for anything else.
        if (!busy_) sleep_for(newcomer_pauses_.next() + jitter(2 * (now() - seen.asked_at)));
    }

    // The lock is there for the taking, but its row cannot be written.
    void stall() {
        stalled_since_ = std::min(stalled_since_, now());
        if (now() - stalled_since_ > table_.timeout()) table_.fail_locked(ask_.name);
        bed().sleep_until(now() + holder_pauses_.next());
    }

    void progressed_but_raced() {
        retries_.succeeded();
        stalled_since_ = never;
        holder_pauses_.reset();
    }

    void progressed() {
        progressed_but_raced();
        newcomer_pauses_.reset();
    }

    void note_blocker(const rules::Row& row, Time time, bool last_try) {
        const auto* blocker = rules::find_blocker(row, time);
        if (blocker != nullptr) blocker_ = blocker->owner;
        if (last_try || std::exchange(waiting_, true)) return;
        const bool holder = row.exclusive.active(time) || !row.shared.empty();
        report(EventKind::waiting, holder ? static_cast<const rules::Grant*>(blocker)->token : 0,
               blocker != nullptr ? time - blocker->since : Duration{}, blocker_);
    }

    // A crowd that joins by compare-and-swap mostly loses.
    [[nodiscard]] bool may_enqueue(const Snapshot& seen, const rules::Row& next) const {
        return !seen.row.queue.empty() && next.queue.size() == seen.row.queue.size() + 1 &&
               seen.row.queue.size() < max_queue_length && seen.row.shared.empty() &&
               !seen.reserved() && enqueues_missed_ < max_enqueues;
    }

    void enqueue(const Snapshot& seen, const rules::Row& next, const rules::Attempt& attempt,
                 Call call) {
        const bool had_traces = std::exchange(left_traces_, true);
        if (!table_.store().enqueue(ask_.name, next.queue.back(), seen.now + enqueue_within,
                                    call)) {
            left_traces_ = had_traces;
            ++enqueues_missed_;
            return lost_race(seen, attempt, false);
        }
        note_blocker(next, seen.now, false);
        progressed();
        // Deadlocks and breaks are looked for in the next reading.
        if (!ask_.holds_others && !breaker_) await_change(next, seen.now, attempt.position);
    }

    void await_change(const rules::Row& row, Time time, std::optional<std::size_t> position) {
        if (!position) return sleep_for(outside_pauses_.next());
        bed().set_rank(row.queue[*position].since);
        pace_.move_to(*position);
        pace_.set_hold_age(rules::since_hand_off(row, time));
        const auto pause = next_pause();
        const auto change = rules::next_change(row, time) - time;
        const auto read_due = std::min({now() + std::min(change, std::max(pause, glancing_time)),
                                        deadlocks_.next_look(),
                                        breaker_ ? breaker_->next_count() : never, ask_.wait_end});
        if (suits_fast_path() && row.shared.empty() && !store::version_leads(row, time)) {
            glance_until_ = read_due;
        }
        woken_ = bed().sleep_until(std::min(now() + pause, read_due));
    }

    // In a quick queue, reading and parsing all the claims would cost more than the hand-offs.
    void glance(Call call) {
        // After an error or a surprise, the next step reads the row.
        const auto until = std::exchange(glance_until_, {});
        if (!pace_.at_head()) {
            const auto position = table_.store().position(ask_.name, request_.id, call);
            if (!position) return;
            pace_.move_to(*position);
        }
        if (pace_.at_head()) {
            const auto asked_at = now();
            if (const auto token = table_.store().take_turn(fast_step(), call))
                return accept(*token, asked_at);
        }
        // It may be our turn with the row locked, and no second wake-up will come.
        if (woken_) return;
        glance_until_ = until;
        woken_ = bed().sleep_until(std::min(now() + next_pause(), until));
    }

    Duration next_pause() { return pace_.pause(pace_.slow() && table_.store().listen()); }

    [[nodiscard]] store::Step fast_step() const {
        return {ask_.name, request_.id, request_.lease, ask_.owner, request_.note};
    }

    void sleep_for(Duration pause) {
        const auto time = now();
        bed().sleep_until(time < ask_.wait_end ? std::min(time + pause, ask_.wait_end)
                                               : time + pause);
    }

    Wakeups::Sleeper& bed() {
        if (!bed_)
            bed_.emplace(table_.wakeups(), ask_.name, request_.id, options_.cancel,
                         core_.closing());
        return bed_->sleeper;
    }

    // A write in doubt may still be on its way, or in its commit. A later write of the row defeats
    // a swap, and proves that no commit is pending. A grant by the fast path has no version, so
    // the row is read only once that is void.
    void withdraw() {
        if ((!left_traces_ && !in_doubt_) || !table_.store().reached()) return;
        if (late_grant_until_) std::this_thread::sleep_for(*late_grant_until_ - now());
        const auto rule = [id = request_.id, in_doubt = in_doubt_](rules::Row& row, Time time) {
            rules::withdraw(row, time, id);
            if (in_doubt) rules::bump_version(row, time);
        };
        try {
            table_.change(ask_.name, Durability::relaxed, {now() + retries_.brief()}, rule);
        } catch (const Error& error) {
            const auto expires =
                now() + std::max({rules::waiter_lease, request_.lease, request_.min_hold});
            core_.sweeper.add(
                {std::string{ask_.name}, rule, [expires] { return now() < expires; }});
            core_.reporter.log(LogLevel::debug,
                               fmt::format("the request for {} is not yet withdrawn: {}",
                                           quote(ask_.name), error.what()));
        }
    }

    void report(EventKind kind, Token token, Duration duration, std::string_view detail = {}) {
        core_.reporter.event(kind, ask_.name, token, duration, detail);
    }

    Core& core_;
    Table& table_;
    const Ask& ask_;
    const AcquireOptions& options_;
    const rules::Request request_;
    const std::optional<rules::Request> provisional_ = provisional(request_);
    const Instant began_ = now();

    std::optional<Granted> granted_;
    bool busy_ = false;
    std::string blocker_;

    bool first_step_ = true;
    bool created_ = false;
    bool waiting_ = false;
    bool woken_ = false;
    bool left_traces_ = false;  // The row may hold our claim or our grant.
    bool swapping_ = false;     // This step's write names a version.
    bool in_doubt_ = false;
    std::optional<Instant> late_grant_until_;
    bool provisionally_granted_ = false;
    int late_grants_ = 0;
    int enqueues_missed_ = 0;
    Instant glance_until_;
    std::int64_t raced_version_ = -1;
    Instant unchanged_since_;
    Instant stalled_since_ = never;

    Retries retries_{options_.backoff, table_.timeout()};
    Pauses outside_pauses_{options_.backoff};
    Pauses holder_pauses_{holder_contention};
    Pauses newcomer_pauses_{newcomer_contention};
    Race race_;
    Pace pace_;
    DeadlockWatch deadlocks_;
    std::optional<Breaker> breaker_;
    std::optional<Bed> bed_;  // Only a request that sleeps pays for it.
};

}  // namespace

std::optional<Granted> acquire(Core& core, const Ask& ask) { return Acquisition{core, ask}.run(); }

}  // namespace caslock::detail
