// Deadlock detection against an oracle that tries every order in which the waiters could get on.
#include "rules/deadlock.hpp"

#include "property.hpp"
#include "rows.hpp"

#include <algorithm>
#include <set>

namespace caslock::test {
namespace {

using Rows = std::vector<rules::Row>;
using Names = std::set<std::string>;

// An owner that does not wait finishes its work, and lets go.
bool could_be_granted(const rules::Row& row, const rules::Waiter& waiter, const Names& waiting) {
    for (const auto* ahead = row.queue.data(); ahead != &waiter; ++ahead) {
        if (waiting.contains(ahead->owner)) return false;
    }
    std::vector<const rules::Claim*> together{&waiter};
    for (const auto* grant : rules::grants(row)) {
        if (grant->active(start) && waiting.contains(grant->owner)) together.push_back(grant);
    }
    return std::ranges::all_of(together, [&](const rules::Claim* claim) {
        return together.size() == 1 || (claim->mode == Mode::shared &&
                                        (claim->limit == 0 || together.size() <= claim->limit));
    });
}

bool all_can_finish(const Rows& rows) {
    std::vector<std::pair<const rules::Row*, const rules::Waiter*>> order;
    Names everyone;
    for (const auto& row : rows) {
        for (const auto& waiter : row.queue) {
            order.emplace_back(&row, &waiter);
            everyone.insert(waiter.owner);
        }
    }
    std::ranges::sort(order);
    do {
        auto waiting = everyone;
        for (const auto& [row, waiter] : order) {
            if (!could_be_granted(*row, *waiter, waiting)) break;
            waiting.erase(waiter->owner);
        }
        if (waiting.empty()) return true;
    } while (std::ranges::next_permutation(order).found);
    return false;
}

Rows without(Rows rows, const Names& owners) {
    for (auto& row : rows) {
        std::erase_if(row.queue, [&](const auto& waiter) { return owners.contains(waiter.owner); });
    }
    return rows;
}

rules::Request random_request(std::size_t owner) {
    const auto mode = one_of({Mode::exclusive, Mode::shared});
    return request_of(std::to_string(owner), mode, mode == Mode::shared ? below(4) : 0);
}

RC_GTEST_PROP(Deadlocks, FailJustTheWaitsThatClosedACycle, ()) {
    Rows rows(2 + below(4));
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].name = std::to_string(i);
    const auto owners = 2 + below(5);
    for (auto grants = 3 * rows.size(); grants > 0; --grants) {
        rules::acquire(rows[below(rows.size())], start, random_request(below(owners)),
                       rules::IfBusy::leave);
    }

    std::vector<rules::Request> waits;
    Names victims;
    for (std::size_t owner = 0; owner < owners; ++owner) {
        const auto request = random_request(owner);
        auto& row = rows[below(rows.size())];
        // A session re-enters what it holds.
        if (rules::find_grant(row, request.id) != nullptr) continue;
        if (ask(row, start + 1ms * (owner + 1), request).token) continue;
        waits.push_back(request);
        if (!all_can_finish(without(rows, victims))) victims.insert(request.owner);
    }
    RC_TAG(victims.size());

    auto cycles = rules::find_deadlocks(rows, start + 1s);
    for (const auto& wait : waits) {
        const auto cycle = cycles[wait.id];
        RC_ASSERT(cycle.empty() != victims.contains(wait.owner));
        if (cycle.empty()) continue;
        RC_ASSERT(cycle.front().owner == wait.owner);
        for (std::size_t i = 0; i < cycle.size(); ++i) {
            const auto& row = rows.at(std::stoul(cycle[i].name));
            const auto waiter = std::ranges::find(row.queue, cycle[i].owner, &rules::Waiter::owner);
            RC_ASSERT(waiter != row.queue.end());
            const auto next = request_of(cycle[(i + 1) % cycle.size()].owner).id;
            RC_ASSERT(rules::find_grant(row, next) != nullptr ||
                      std::ranges::count(row.queue.begin(), waiter, next, &rules::Waiter::id) > 0);
        }
    }
}

TEST(Deadlocks, ALongRingHasOneVictimAndAChainHasNone) {
    constexpr std::size_t length = 40;
    const auto session = [](std::size_t i) { return request_of(std::to_string(i % length)); };
    Rows rows(length);
    for (std::size_t i = 0; i < length; ++i) ask(rows[i], start, session(i));
    for (std::size_t i = 0; i < length; ++i) {
        ask(rows[i], start + 1ms * (i + 1), session(i + 1));
        EXPECT_EQ(rules::find_deadlocks(rows, start)[session(i + 1).id].size(),
                  i + 1 == length ? length : 0);
    }
    EXPECT_EQ(rules::find_deadlocks(rows, start).size(), 1);
}

}  // namespace
}  // namespace caslock::test
