#include <caslock/once.hpp>

#include "api/access.hpp"
#include "api/checks.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "engine/loss.hpp"
#include "rules/mark.hpp"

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
Snapshot read_mark(Core& core, const std::string& name) {
    auto seen = core.call_store(name, [&](store::Store& store, Call call) {
        return store.read(name, store::Access::create, call);
    });
    if (!seen.damage.empty()) {
        throw Error{ErrorKind::table,
                    engine::damage_message(name, core.options.table, seen.damage)};
    }
    return seen;
}

}  // namespace

struct Once::Job {
    std::shared_ptr<Core> core;
    std::string mark_name;
    rules::Mark mark;
    Time earliest;  // The first start that counts for its period.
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

    // So a job that is done costs one read, and is never called busy during a rerun.
    std::optional<Interval> asked;
    try {
        const auto seen = read_mark(*core, mark_name);
        asked = period.of_start(seen.now);
        if (rules::is_marked(seen.row, earliest_for(*asked))) return {OnceState::done, *asked};
    } catch (const Error& error) {
        // A wait deals with an outage itself.
        if (error.kind() != ErrorKind::unavailable || options.wait == Duration{}) throw;
    }

    auto rest = options;
    if (rest.wait != forever) rest.wait = std::max(rest.wait - (now() - asked_at), Duration{});
    auto locks = client.try_acquire_all(names, rest);
    const auto seen = read_mark(*core, mark_name);
    if (!asked) asked = period.of_start(seen.now - (now() - asked_at));
    // The clock may have stepped back, or be another node's.
    auto started = std::max(seen.now, earliest_for(*asked));
    // Only a caller that has asked early is early: not one that has waited until then.
    if (started < asked->end)
        started = std::min(started, asked->end - period.early_margin() - Duration{1});
    if (rules::is_marked(seen.row, earliest_for(*asked))) return {OnceState::done, *asked};
    if (!locks) return {OnceState::busy, *asked};

    Once once{OnceState::granted, period.of_start(started)};
    rules::Mark mark{
        .id = core->runtime.tag() + random_text(rules::id_length - rules::tag_length),
        .owner = locks->front().owner(),
        .started = started,
        .period_end = once.period_.end,
        .note = retry == Retry::allowed ? "succeeded" : "started, and may not be retried"};
    once.job_ = std::make_unique<Once::Job>(
        Once::Job{core, mark_name, std::move(mark), earliest_for(once.period_)});
    if (retry == Retry::forbidden && !once.job_->write_mark()) return {OnceState::done, *asked};
    once.locks_ = std::move(*locks);
    return once;
}

}  // namespace caslock
