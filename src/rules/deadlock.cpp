#include "rules/deadlock.hpp"

#include "rules/queue.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>

namespace caslock::rules {
namespace {

struct Node {
    const Row* row;
    const Waiter* waiter;
};

// Oldest first, which is also the order of each queue.
using Nodes = std::vector<Node>;
using Owners = std::multiset<std::string_view>;

Owners owners_of(const Nodes& nodes) {
    Owners owners;
    for (const auto& node : nodes) owners.insert(node.waiter->owner);
    return owners;
}

// The holders that keep this waiter out for as long as they wait themselves. Any other holder lets
// go in time. So does a revoked one, and one's own, which can only be an orphan. The owner of a
// routine's grant is any text, which many threads may share.
std::vector<std::string_view> blockers(const Node& node, Time now, const Owners& waiting) {
    HolderSet holder_set;
    std::vector<std::string_view> holders;
    for (const auto* grant : grants(*node.row)) {
        if (grant->state == State::held && grant->active(now) && waiting.contains(grant->owner) &&
            grant->owner != node.waiter->owner && !grant->id.starts_with(routine_mark)) {
            holder_set.add(*grant);
            holders.emplace_back(grant->owner);
        }
    }
    if (holder_set.admits(node.waiter->mode, node.waiter->limit)) holders.clear();
    return holders;
}

// Lets every waiter through that can get through, until none can.
Nodes stuck_among(Nodes nodes, Time now) {
    auto waiting = owners_of(nodes);
    for (std::size_t before = 0; before != nodes.size();) {
        before = nodes.size();
        std::set<const Row*> blocked;
        Nodes left;
        for (const auto& node : nodes) {
            if (blocked.contains(node.row) || !blockers(node, now, waiting).empty()) {
                blocked.insert(node.row);
                left.push_back(node);
            } else {
                waiting.erase(waiting.find(node.waiter->owner));
            }
        }
        nodes = std::move(left);
    }
    return nodes;
}

// The shortest way from the youngest of these stuck waiters back to itself.
std::vector<Wait> cycle_of_youngest(const Nodes& stuck, Time now) {
    const auto waiting = owners_of(stuck);
    const auto* start = &stuck.back();
    std::map<const Node*, const Node*> came_from;
    for (std::deque open{start}; !open.empty() && !came_from.contains(start); open.pop_front()) {
        const auto* from = open.front();
        const auto holders = blockers(*from, now, waiting);
        for (const auto& to : stuck) {
            const bool ahead = to.row == from->row && &to < from;
            if ((ahead || std::ranges::count(holders, to.waiter->owner) > 0) &&
                came_from.emplace(&to, from).second) {
                open.push_back(&to);
            }
        }
    }
    std::vector<Wait> cycle;
    const auto* node = start;
    do {
        node = came_from.at(node);
        cycle.push_back({node->waiter->owner, node->row->name});
    } while (node != start);
    std::ranges::reverse(cycle);
    return cycle;
}

}  // namespace

Cycles find_deadlocks(std::span<const Row> rows, Time now) {
    Nodes all;
    for (const auto& row : rows) {
        for (const auto& waiter : row.queue) all.push_back({&row, &waiter});
    }
    std::ranges::sort(all, {},
                      [](const Node& n) { return std::tie(n.waiter->since, n.waiter->id); });

    Cycles cycles;
    Nodes replayed;
    for (const auto& node : stuck_among(all, now)) {
        replayed.push_back(node);
        const auto stuck = stuck_among(replayed, now);
        if (stuck.empty()) continue;
        cycles[node.waiter->id] = cycle_of_youngest(stuck, now);
        replayed.pop_back();
    }
    return cycles;
}

Waits analyse_waits(std::vector<Row> rows, Time now, std::string_view alive) {
    Waits waits;
    for (auto& row : rows) {
        drop_expired(row, now, alive);
        if (row.queue.empty()) continue;
        for (const auto* grant : grants(row)) {
            if (grant->active(now)) waits.blocking.push_back(grant->owner);
        }
    }
    waits.cycles = find_deadlocks(rows, now);
    return waits;
}

}  // namespace caslock::rules
