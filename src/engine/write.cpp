#include "engine/write.hpp"

#include "rules/grant.hpp"

namespace caslock::engine {
namespace {

using List = Waiters::List;
using rules::Change;
namespace edits = rules::edits;

bool is_renewal(const TaskPtr& task) { return task->kind == Task::Kind::renew; }

// The one hold that the plan renews or releases; or null.
const Hold* changed_hold(const Plan& plan) {
    if (!plan.renewed.empty()) return plan.renewed.front().get();
    const auto task = std::ranges::find_if_not(plan.tasks, is_renewal);
    const bool releases = task != plan.tasks.end() && (*task)->kind == Task::Kind::release;
    return releases ? (*task)->hold.get() : nullptr;
}

std::optional<Change> grant_to(const Waiter& waiter) {
    if (!waiter.request.takes_one_edit()) return std::nullopt;
    const auto& request = waiter.request.grant;
    if (request.mode == Mode::shared) return edits::share(request);
    return waiter.state == Waiter::State::queued ? edits::take_turn(request)
                                                 : edits::acquire(request);
}

// A claim stays, as free, for the rest of its minimum hold.
Change release_claim(const Hold& hold, Instant now) {
    const auto& claim = *hold.claim;
    const auto time = claim.since + (now - hold.grant.granted_at);
    if (claim.hold_until <= time) return edits::remove_claim(claim);
    auto ended = claim;
    rules::end_grant(ended, time);
    return edits::replace_claim(claim, ended);
}

// `row` is null for a guess.
std::optional<Change> edit_hold(const Plan& plan, const rules::Row* row) {
    if (!plan.granted.empty()) return grant_to(*plan.granted.front().waiter);
    const auto* hold = changed_hold(plan);
    if (hold == nullptr) return std::nullopt;
    const auto& grant = hold->grant;
    if (grant.mode == Mode::exclusive) {
        return plan.renewed.empty() ? edits::release(grant.id)
                                    : edits::renew(grant.id, grant.lease);
    }
    if (row == nullptr) return release_claim(*hold, plan.lease_start);
    const auto* before = rules::find_grant(*row, grant.id);
    if (before == nullptr || before->mode != Mode::shared) return std::nullopt;
    const auto* after = rules::find_grant(plan.next->row, grant.id);
    return after != nullptr ? edits::replace_claim(*before, *after) : edits::remove_claim(*before);
}

bool has_edits_for(Mode mode, const Context& context) {
    return mode == Mode::exclusive || context.traits.parses_claims;
}

// The client's waiters are one claim at most, before and after.
std::optional<Change> candidate(const Plan& plan, const rules::Row& row, const Context& context) {
    const auto& queue = plan.next->row.queue;
    const auto ours = context.ours();
    const auto changes =
        plan.queued.size() + plan.granted.size() + plan.renewed.size() +
        static_cast<std::size_t>(std::ranges::count_if(plan.tasks, std::not_fn(is_renewal)));
    if (changes > 1 || std::ranges::count_if(row.queue, ours) > 1 ||
        std::ranges::count_if(queue, ours) > 1) {
        return std::nullopt;
    }
    const auto before = std::ranges::find_if(row.queue, ours);
    const auto after = std::ranges::find_if(queue, ours);
    const bool had_claim = before != row.queue.end();
    if (after != queue.end()) {
        if (!had_claim && !plan.queued.empty()) return edits::join(*after);
        const bool refreshed =
            had_claim && changes == 0 && before->id == after->id && *before != *after;
        return refreshed ? std::optional{edits::replace_claim(*before, *after)} : std::nullopt;
    }
    if (had_claim && (plan.granted.empty() || before->id != plan.granted.front().waiter->id())) {
        return std::nullopt;
    }
    return edit_hold(plan, &row);
}

}  // namespace

bool may_guess(const Request& request, const Context& context) {
    return request.takes_one_edit() && has_edits_for(request.grant.mode, context);
}

Guess guess(const Pending& pending, const CachedRow* cached, const Context& context, Instant now) {
    const auto& waiters = pending.waiters;
    const auto& [holds, tasks] = std::tie(pending.holds, pending.tasks);
    if (tasks.size() == 1 && tasks.front()->kind == Task::Kind::release && tasks.front()->hold) {
        // One swap can both release and grant to a waiter of this client.
        const auto* queue = cached != nullptr ? &cached->seen().row.queue : nullptr;
        const bool ours_is_next = queue != nullptr && !waiters.empty() &&
                                  (queue->empty() || context.is_ours(queue->front()));
        const auto& hold = *tasks.front()->hold;
        const bool plain = has_edits_for(hold.grant.mode, context) && hold.keep_owed_until <= now;
        // A stream of releases must not starve the other holds of the name.
        const bool others_are_due = pending.renewal_due && hold.grant.mode == Mode::shared;
        return plain && !ours_is_next && !others_are_due ? Guess::release : Guess::none;
    }
    if (holds.size() == 1 && (pending.renewal_due || !tasks.empty())) {
        const auto& hold = holds.front();
        const auto renews_it = [&](const auto& task) {
            return is_renewal(task) && task->hold == hold;
        };
        const bool plain = hold->grant.mode == Mode::exclusive && hold->held(now);
        return plain && std::ranges::all_of(tasks, renews_it) ? Guess::renew : Guess::none;
    }
    const auto first = waiters.first(List::arrived);
    const bool alone = tasks.empty() && holds.empty() && !waiters.has(List::queued) &&
                       !waiters.has(List::overflow);
    const bool suits = first && !first->sent && may_guess(first->request, context);
    return alone && suits && cached == nullptr ? Guess::acquire : Guess::none;
}

bool may_guess_turn(const Pending& pending, const Context& context) {
    const auto waiter = pending.waiters.first(List::queued);
    return waiter && pending.waiters.size() == 1 && waiter->request.takes_one_edit() &&
           waiter->request.grant.mode == Mode::exclusive && pending.tasks.empty() &&
           pending.holds.empty() && context.traits.parses_claims;
}

Plan plan_for(Guess guess, const Pending& pending, Instant now) {
    Plan plan{.lease_start = now, .tasks = {pending.tasks.begin(), pending.tasks.end()}};
    if (guess == Guess::acquire) plan.granted = {{pending.waiters.first(List::arrived)}};
    if (guess == Guess::turn) plan.granted = {{pending.waiters.first(List::queued)}};
    if (guess == Guess::renew) plan.renewed = {pending.holds.front()};
    if (guess != Guess::release) plan.durability = store::Durability::process;
    if (!plan.granted.empty() && plan.granted.front().waiter->request.grant.min_hold > 0s)
        plan.durability = store::Durability::full;
    return plan;
}

std::optional<Change> edit_for(const Plan& plan, const store::Snapshot* seen,
                               const Context& context) {
    if (seen == nullptr) return edit_hold(plan, nullptr);
    if (plan.durability == store::Durability::full || plan.tidies) return std::nullopt;
    auto change = candidate(plan, seen->row, context);
    if (!change || (change->edit->parses_claims && !context.traits.parses_claims) ||
        !change->applies_to(to_record(seen->row), {.now = seen->now})) {
        return std::nullopt;
    }
    return change;
}

Change swap_for(const Plan& plan, const store::Snapshot& seen) {
    const auto& next = plan.next.value();
    // A row that was missing may have been made, used and purged since, with a higher token.
    const auto latest =
        seen.exists ? rules::revives_at(seen.row, next.row) : seen.now + min_retention / 2;
    return edits::swap(seen.row.version, next.row, latest, next.reserved_until);
}

}  // namespace caslock::engine
