#include "client/impasse.hpp"

#include "base/text.hpp"
#include "client/sweeper.hpp"
#include "rules/queue.hpp"
#include "rules/revoke.hpp"

#include <algorithm>

namespace caslock::detail {
namespace {

// A wait that has ended gets this long to leave its row, before it counts as part of a cycle.
constexpr Duration time_to_confirm = 6 * Sweeper::interval;

std::vector<rules::Wait> find_cycle(Table& table, std::string_view id, Call call) {
    std::vector<rules::Row> rows;
    Time time;
    for (auto& seen : table.store().claimed(call)) {
        time = seen.now;
        rules::drop_expired(seen.row, seen.now, rules::client_tag(id));
        rows.push_back(std::move(seen.row));
    }
    return rules::find_deadlocks(rows, time)[std::string{id}];
}

std::string describe(const std::vector<rules::Wait>& cycle) {
    std::string text = cycle.front().owner;
    for (std::size_t i = 0; i < cycle.size(); ++i) {
        text += fmt::format("{} waits for {} behind {}", i == 0 ? "" : ", which",
                            quote(cycle[i].name), cycle[(i + 1) % cycle.size()].owner);
    }
    return printable(text);
}

}  // namespace

// Only a new wait closes a cycle, so the first look finds nearly all. The later ones are for an
// older wait that was written late.
void DeadlockWatch::look(Table& table, const rules::Waiter& waiter, Call call) {
    if (waiter.since != since_) {
        since_ = waiter.since;
        interval_ = 50ms;
        suspect_.clear();
    } else if (now() < next_look_) {
        return;
    }
    auto cycle = find_cycle(table, waiter.id, call);
    if (!cycle.empty() && cycle == suspect_) {
        fail(ErrorKind::deadlock,
             "deadlock: {}; release the other locks and try again, or take them in one order",
             describe(cycle));
    }
    suspect_ = std::move(cycle);
    next_look_ = now() + (suspect_.empty() ? interval_ : time_to_confirm);
    interval_ = std::min<Duration>(interval_ * 2, 2s);
}

std::vector<rules::Grant> Breaker::failed(Table& table, const Snapshot& seen,
                                          const rules::Request& request, Call call) {
    if (now() < next_count_) return {};
    next_count_ = now() + pauses_.next();

    // From the youngest, so that a semaphore loses only as many holders as it must: the oldest.
    std::map<Token, int> failures;
    std::vector<Token> overdue;
    rules::HolderSet spared;
    auto grants = rules::grants(seen.row);
    std::ranges::reverse(grants);
    for (const auto* grant : grants) {
        if (!grant->open() || !grant->active(seen.now)) continue;
        const auto count = failures[grant->token] = failures_[grant->token] + 1;
        auto with_it = spared;
        with_it.add(*grant);
        if (with_it.admits(request.mode, request.limit)) {
            spared = with_it;
        } else if (count >= policy_.attempts && seen.now - grant->since >= policy_.min_age) {
            overdue.push_back(grant->token);
        }
    }
    failures_ = std::move(failures);
    if (overdue.empty()) return {};

    const auto& name = seen.row.name;
    const auto reason =
        fmt::format("broken by {} after {} failed attempts", request.owner, policy_.attempts);
    std::vector<rules::Grant> broken;
    const auto revoke = [&](rules::Row& row, Time time) {
        broken = rules::revoke(row, time, overdue, reason, rules::Force::at_lease_end);
    };
    // A fenced row cannot be written, and is tried again at the next count.
    Race race;
    for (int tries = 0; !table.try_change(name, Durability::full, race, call, revoke); ++tries) {
        if (tries > Race::patience) return {};
    }
    return broken;
}

}  // namespace caslock::detail
