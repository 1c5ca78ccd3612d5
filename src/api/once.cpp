#include <caslock/once.hpp>

#include "api/access.hpp"
#include "api/checks.hpp"
#include "base/text.hpp"
#include "engine/loss.hpp"
#include "rules/mark.hpp"

#include <caslock/text.hpp>

namespace caslock {

using namespace detail;

namespace {

void check_once(const std::vector<std::string>& names, const AcquireOptions& options) {
    if (names.empty()) fail(ErrorKind::invalid, "a job needs a name: give at least one");
    std::ranges::for_each(names, check_name);
    check_text("the name of a job that runs once per period", names.front(),
               max_name_bytes - once_suffix.size());
    check(options);
    if (options.mode != Mode::exclusive) {
        fail(ErrorKind::invalid,
             "a job that runs once per period needs an exclusive lock: do not share it");
    }
    if (options.min_hold != Duration{}) {
        fail(ErrorKind::invalid,
             "a job that runs once per period takes no minimum hold, which would keep the other "
             "hosts waiting: leave it out");
    }
}

// Not as a look, since a standby may not have the mark yet.
Snapshot read_mark(Core& core, const std::string& name, const Period& period) {
    auto seen = core.call_store(name, [&](store::Store& store, Call call) {
        return store.read_one(name, store::Access::create, call);
    });
    if (!seen.damage.empty()) {
        throw Error{ErrorKind::table,
                    engine::damage_message(name, core.options.table, seen.damage)};
    }
    // To run the job might repeat it, and to answer "done" might silence it for years.
    if (rules::is_marked(seen.row, seen.now + period.length())) {
        fail(ErrorKind::refused,
             "the job last ran at {}, but the database's clock says {}: correct the clock, or if "
             "it is right now, revoke {}",
             format_time(seen.row.exclusive.since), format_time(seen.now), quote(name));
    }
    return seen;
}

}  // namespace

struct Once::Job {
    std::shared_ptr<Core> core;
    std::string mark_name;
    rules::Mark mark;
    Time earliest;                         // The first start that counts for its period.
    std::vector<engine::HoldPtr> holds{};  // Until the job is known to have ended under them.
    bool marked = false;

    // Returns false if another's mark has come first.
    bool write_mark() {
        auto marking = rules::Marking::in_use;
        core->change(mark_name, store::Durability::full,
                     [&](rules::Row& row, Time time, bool /*in_doubt*/) {
                         marking = rules::set_mark(row, time, mark, earliest);
                     });
        if (marking == rules::Marking::in_use) {
            fail(ErrorKind::invalid,
                 "{} is held as a lock, but is the name of this job's mark: rename one of them",
                 quote(mark_name));
        }
        marked = true;
        return marking == rules::Marking::own;
    }
};

Once::Once(OnceState state, Interval period) : state_{state}, period_{period} {}
Once::Once(Once&& other) noexcept = default;
Once& Once::operator=(Once&& other) noexcept = default;
Once::~Once() = default;

void Once::succeed() {
    if (job_ && !job_->marked) {
        for (const auto& hold : job_->holds) {
            const auto why = hold->why_lost(now());
            if (!why.empty()) throw lost_error(hold->grant.name, why);
        }
        job_->holds.clear();
    }
    succeed_despite_loss();
}

void Once::succeed_despite_loss() {
    if (!job_) fail(ErrorKind::invalid, "the job was not granted, so it cannot succeed");
    if (!job_->marked) job_->write_mark();
}

Once try_acquire_once(Client& client, const std::vector<std::string>& names, const Period& period,
                      const AcquireOptions& options, Retry retry) {
    const auto core = Access::core(client);
    check_once(names, options);
    const auto mark_name = names.front() + std::string{once_suffix};
    const auto earliest_for = [&](Interval one) { return one.begin - period.early_margin(); };
    const auto asked_at = now();

    const auto time_left = [&] {
        return options.wait == forever ? forever
                                       : std::max(options.wait - (now() - asked_at), Duration{});
    };
    // Nothing in an outage, if there is time left: the wait for the locks deals with that.
    const auto try_to_read_mark = [&]() -> std::optional<Snapshot> {
        try {
            return read_mark(*core, mark_name, period);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable || time_left() == Duration{}) throw;
            return std::nullopt;
        }
    };

    // So a job that is done costs one read, and is never called busy during a rerun.
    std::optional<Interval> asked;
    if (const auto seen = try_to_read_mark()) {
        asked = period.of_start(seen->now);
        if (rules::is_marked(seen->row, earliest_for(*asked))) return {OnceState::done, *asked};
    }

    std::optional<std::vector<Lock>> locks;
    Time started;
    for (auto rest = options;; locks.reset()) {
        rest.wait = time_left();
        locks = client.try_acquire_all(names, rest);
        const auto seen = try_to_read_mark();
        if (!seen) continue;
        if (!asked) asked = period.of_start(seen->now - (now() - asked_at));
        if (rules::is_marked(seen->row, earliest_for(*asked))) return {OnceState::done, *asked};
        if (!locks) return {OnceState::busy, *asked};
        // The clock may have stepped back, or be another node's.
        started = std::max(seen->now, earliest_for(*asked));
        // Only a caller that has asked early is early: not one that has waited until then.
        if (started < asked->end)
            started = std::min(started, asked->end - period.early_margin() - Duration{1});
        // With Retry::forbidden, a job that cannot start must not use up its period.
        if (options.cancel.stop_requested()) {
            fail(ErrorKind::cancelled, "the wait for the job {} was cancelled",
                 quote(names.front()));
        }
        if (std::ranges::all_of(*locks, &Lock::held)) break;
        if (time_left() == Duration{}) {
            fail(ErrorKind::unavailable,
                 "a lock of the job {} was lost before it could start: give a longer lease",
                 quote(names.front()));
        }
    }

    Once once{OnceState::granted, period.of_start(started)};
    rules::Mark mark{
        .id = core->runtime.new_grant_id(),
        .owner = locks->front().owner(),
        .started = started,
        .period_end = once.period_.end,
        .note = retry == Retry::allowed ? "succeeded" : "started, and may not be retried"};
    once.job_ = std::make_unique<Once::Job>(
        Once::Job{core, mark_name, std::move(mark), earliest_for(once.period_)});
    for (const auto& lock : *locks) {
        if (const auto own = Access::unreleased(lock)) once.job_->holds.push_back(own->hold);
    }
    if (retry == Retry::forbidden && !once.job_->write_mark()) return {OnceState::done, *asked};
    once.locks_ = std::move(*locks);
    return once;
}

}  // namespace caslock
