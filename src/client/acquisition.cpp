#include "client/acquisition.hpp"

#include "base/text.hpp"
#include "client/impasse.hpp"
#include "client/pace.hpp"
#include "rules/queue.hpp"

#include <utility>

namespace caslock::detail {
namespace {

// How long an expired hold's row must stay locked to count as fenced, and so as busy.
constexpr Duration fence_patience = 1s;

// The youngest holder, or else the head of the queue. Null if there is neither.
const rules::Claim* in_the_way(const rules::Row& row, Time now) {
    if (row.exclusive.active(now)) return &row.exclusive;
    if (!row.shared.empty()) return &row.shared.back();
    return row.queue.empty() ? nullptr : &row.queue.front();
}

Duration since_hand_off(const rules::Row& row, Time now) {
    if (!row.queue.empty() && row.queue.front().turn_ends != Time{}) {
        return now - (row.queue.front().turn_ends - rules::turn);
    }
    const auto* holder = in_the_way(row, now);
    return holder != nullptr ? now - holder->since : Duration{};
}

std::string new_id(const Table& table, const Ask& ask) {
    auto id = table.new_id();
    if (ask.detached) id.back() = detached_mark;
    return id;
}

// Only a request that sleeps pays for these.
struct Bed {
    Bed(Core& core, const Ask& ask, std::string_view id)
        : sleeper{core.table.wakeups(), ask.name, id},
          on_cancel{ask.options.cancel, Wake{&sleeper}},
          on_close{core.closing(), Wake{&sleeper}} {}

    struct Wake {
        Wakeups::Sleeper* sleeper;
        void operator()() const { sleeper->wake(); }
    };

    Wakeups::Sleeper sleeper;
    std::stop_callback<Wake> on_cancel;
    std::stop_callback<Wake> on_close;
};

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
        try {
            step({retries_.deadline()});
        } catch (const Error& error) {
            const auto pause = retries_.after(error, patience(), table_.store().reached());
            if (!pause) throw;
            report(EventKind::retried, 0, *pause, error.what());
            sleep_for(*pause);
        }
    }

    [[nodiscard]] Instant patience() const {
        if (ask_.wait_end != never || core_.options.outage_limit == forever) return ask_.wait_end;
        // A wrong URL must not look like a long wait.
        if (!table_.store().reached()) return {};
        return after(retries_.failing_since(), core_.options.outage_limit);
    }

    void step(Call call) {
        if (!std::exchange(first_step_, false) || !suits_fast_path()) {
            return decide(table_.read(ask_.name, race_, call), call);
        }
        const store::Step step{ask_.name, request_.id, request_.lease, ask_.owner, request_.note};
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
        const auto attempt = rules::acquire(next, seen.now, request_, if_busy(last_try));
        // In bed before the write, so that no wake-up after it is missed.
        if (!attempt.token && !last_try) bed();

        const bool had_traces = std::exchange(left_traces_, true);
        if (!table_.commit(seen, next, durability(attempt), race_, call)) {
            left_traces_ = had_traces;
            return lost_race(seen, attempt, last_try);
        }
        left_traces_ = attempt.token || attempt.position;
        if (attempt.token) {
            for (const auto& old : attempt.taken_over) {
                report(EventKind::taken_over, old.token, seen.now - old.expires_at, old.owner);
            }
            return accept(*attempt.token, seen.asked_at);
        }

        note_blocker(next, seen.now, last_try);
        if (breaker_) breaker_->failed(table_, core_.reporter, seen, request_, call);
        if (ask_.holds_others && attempt.position) {
            deadlocks_.look(table_, next.queue[*attempt.position], call);
        }
        progressed();
        busy_ = last_try;
        if (!busy_) await_change(next, seen.now, attempt.position);
    }

    [[nodiscard]] rules::IfBusy if_busy(bool last_try) const {
        if (last_try || !options_.queue) return rules::IfBusy::leave;
        return ask_.holds_others ? rules::IfBusy::queue_as_holder : rules::IfBusy::queue;
    }

    [[nodiscard]] Durability durability(const rules::Attempt& attempt) const {
        if (!attempt.token) return Durability::relaxed;
        return request_.detached || request_.min_hold > 0s ? Durability::full : Durability::process;
    }

    // A grant that came late is not handed out. The next step adopts it by renewing it.
    void accept(Token token, Instant asked_at) {
        if (lease_deadline(asked_at, request_.lease) - now() > request_.lease / 2) {
            granted_ = {request_.id, token, asked_at};
        } else if (++late_grants_ > 2) {
            fail(ErrorKind::unavailable,
                 "the database answers too slowly for a lease of {}: give a longer one",
                 format_duration(request_.lease));
        }
    }

    void lost_race(const Snapshot& seen, const rules::Attempt& attempt, bool last_try) {
        if (std::exchange(raced_version_, seen.row.version) != seen.row.version) {
            unchanged_since_ = seen.asked_at;
        }
        const bool fenced =
            !attempt.taken_over.empty() && seen.asked_at - unchanged_since_ > fence_patience;
        if ((attempt.token && !fenced) || race_.reserved()) return stall();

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
        const auto* blocker = in_the_way(row, time);
        if (blocker != nullptr) blocker_ = blocker->owner;
        if (last_try || std::exchange(waiting_, true)) return;
        const bool holder = row.exclusive.active(time) || !row.shared.empty();
        report(EventKind::waiting, holder ? static_cast<const rules::Grant*>(blocker)->token : 0,
               blocker != nullptr ? time - blocker->since : Duration{}, blocker_);
    }

    void await_change(const rules::Row& row, Time time, std::optional<std::size_t> position) {
        if (!position) return sleep_for(outside_pauses_.next());
        bed().set_rank(row.queue[*position].since);
        const auto age = since_hand_off(row, time);
        const bool notified = Pace::slow(*position, age) && table_.store().listen();
        const auto next_count = breaker_ ? breaker_->next_count() : never;
        sleep_for(std::min({pace_.next(now(), *position, age, notified),
                            rules::next_change(row, time) - time,
                            std::min(deadlocks_.next_look(), next_count) - now()}));
    }

    void sleep_for(Duration pause) {
        const auto time = now();
        bed().sleep_until(time < ask_.wait_end ? std::min(time + pause, ask_.wait_end)
                                               : time + pause);
    }

    Wakeups::Sleeper& bed() {
        if (!bed_) bed_.emplace(core_, ask_, request_.id);
        return bed_->sleeper;
    }

    void withdraw() {
        if (!left_traces_ || !table_.store().reached()) return;
        try {
            table_.change(ask_.name, Durability::relaxed, {now() + retries_.brief()},
                          [&](auto& row, Time time) { rules::withdraw(row, time, request_.id); });
        } catch (const Error& error) {
            core_.sweeper.add(ask_.name, request_.id);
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
    const Instant began_ = now();

    std::optional<Granted> granted_;
    bool busy_ = false;
    std::string blocker_;

    bool first_step_ = true;
    bool created_ = false;
    bool waiting_ = false;
    bool left_traces_ = false;  // The row may hold our claim or our grant.
    int late_grants_ = 0;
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
    std::optional<Bed> bed_;
};

}  // namespace

std::optional<Granted> acquire(Core& core, const Ask& ask) { return Acquisition{core, ask}.run(); }

}  // namespace caslock::detail
