#include "engine/write.hpp"

#include "rules/grant.hpp"

namespace caslock::engine {
namespace {

// The waiter of another client whose turn this write starts.
std::string waiter_to_wake(const store::Snapshot& next, const Context& context) {
    if (next.row.queue.empty()) return "";
    const auto& head = next.row.queue.front();
    return head.turn_ends == next.now + rules::turn && !context.is_ours(head) ? head.id : "";
}

std::optional<Command> enqueue_edit(const store::Snapshot& next, const rules::Row& row) {
    if (row.queue.empty() || row.queue.size() >= max_queue_length || !row.shared.empty() ||
        next.row.queue.size() != row.queue.size() + 1) {
        return std::nullopt;
    }
    return command::Enqueue{next.row.queue.back(), next.now + edit_window};
}

// A crowd of brief readers often leaves the row empty, and each would then have to reserve it.
std::optional<Command> share_edit(const store::Snapshot& next, const rules::Row& row,
                                  Contention contention) {
    const auto limited = [](const rules::Grant& grant) { return grant.limit > 0; };
    if ((row.shared.empty() && contention == Contention::none) ||
        next.row.shared.size() != row.shared.size() + 1 || !row.queue.empty() ||
        row.exclusive.state != rules::State::free || std::ranges::any_of(row.shared, limited)) {
        return std::nullopt;
    }
    return command::Share{next.row.shared.back(), next.now + edit_window};
}

std::optional<Command> amend_edit(const Plan& plan, const store::Snapshot& seen, const Grant& grant,
                                  const Context& context) {
    const auto& next = plan.next.value();
    const auto* after = rules::find_grant(next.row, grant.id);
    if (grant.mode != Mode::shared || seen.row.shared.size() < 2 ||
        rules::status_of(seen.row, seen.now, grant.id) != rules::GrantStatus::held ||
        next.row.shared.size() + (after == nullptr ? 1 : 0) != seen.row.shared.size() ||
        next.row.queue.size() != seen.row.queue.size()) {
        return std::nullopt;
    }
    return store::Amendment{grant.name, *rules::find_grant(seen.row, grant.id),
                            after != nullptr ? std::optional{*after} : std::nullopt,
                            plan.durability, waiter_to_wake(next, context)};
}

std::optional<Command> refresh_edit(const store::Snapshot& next, const store::Snapshot& seen,
                                    std::size_t position) {
    const auto& queue = seen.row.queue;
    if (queue.size() < 2 || next.row.queue.size() != queue.size() ||
        next.row.shared.size() != seen.row.shared.size() || position >= queue.size()) {
        return std::nullopt;
    }
    const auto& before = queue[position];
    auto after = next.row.queue[position];
    if (before.id != after.id || !before.active(seen.now)) return std::nullopt;
    return command::Refresh{before, std::move(after)};
}

}  // namespace

store::Swap compare_and_swap(const Plan& plan, const store::Snapshot& seen,
                             const Context& context) {
    const auto& next = plan.next.value();
    return {seen.row.version,    next.row,        rules::revives_at(seen.row, next.row),
            next.reserved_until, plan.durability, waiter_to_wake(next, context)};
}

std::optional<Command> edit_one_claim(const Plan& plan, const store::Snapshot& seen,
                                      Contention contention, const Context& context) {
    const auto& next = plan.next.value();
    if (plan.durability == store::Durability::full) return std::nullopt;
    const auto ours = context.ours();
    const auto own_claims = std::ranges::count_if(seen.row.queue, ours);
    const auto changes =
        plan.queued.size() + plan.granted.size() + plan.renewed.size() + plan.tasks.size();
    if (changes == 0 && own_claims == 1 && std::ranges::count_if(next.row.queue, ours) == 1) {
        return refresh_edit(next, seen, plan.position.value());
    }
    if (changes != 1 || own_claims != 0) return std::nullopt;
    if (!plan.queued.empty()) return enqueue_edit(next, seen.row);
    if (!plan.granted.empty()) {
        const bool plain = plan.granted.front().waiter->plain();
        return plain ? share_edit(next, seen.row, contention) : std::nullopt;
    }
    if (!plan.renewed.empty()) return amend_edit(plan, seen, plan.renewed.front()->grant, context);
    const auto& task = *plan.tasks.front();
    if (task.kind != Task::Kind::release || !task.hold) return std::nullopt;
    return amend_edit(plan, seen, task.hold->grant, context);
}

}  // namespace caslock::engine
