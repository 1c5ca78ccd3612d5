#include "simulation/liveness.hpp"

#include "rules/queue.hpp"
#include "simulation/describe.hpp"

namespace caslock::simulation {
namespace {

std::vector<Holder> true_holders(const World& world, std::string_view name) {
    std::vector<Holder> holders;
    const auto row = world.table->row(name).value_or(rules::Row{});
    for (const auto* grant : rules::grants(row)) {
        if (grant->open() && grant->active(database_time(world.now()))) {
            holders.push_back({grant->owner, grant->token, grant->mode, grant->note});
        }
    }
    return holders;
}

// A detached hold outlives its client's interest, and nobody has to release a lease that ran out.
bool may_be_left(const World& world, const rules::Grant& grant) {
    return std::ranges::any_of(world.history.acquisitions, [&](const Acquisition& each) {
        return each.hold && each.hold->grant.token == grant.token && each.id() == grant.id &&
               (each.request.grant.detached || each.lease_end() <= world.now());
    });
}

}  // namespace

// A dead client's hold must run out, and then its claims must.
Duration max_stall(const World& world) {
    Duration longest{};
    for (const auto& each : world.history.acquisitions) {
        longest = std::max(longest, each.request.grant.lease);
    }
    return longest + rules::waiter_lease + 2 * world.scenario.timeout;
}

const Call* find_pending_call(const World& world) {
    const auto found = std::ranges::find_if(world.history.calls, &Call::pending);
    return found == world.history.calls.end() ? nullptr : &*found;
}

const Watcher* find_misinformed_watcher(const World& world) {
    for (const auto& watcher : world.history.watchers) {
        if (!watcher.active || watcher.process->crashed || watcher.process->closed) continue;
        if (watcher.told != true_holders(world, watcher.name)) return &watcher;
    }
    return nullptr;
}

void check_nothing_left(const World& world, const Process& process) {
    // Closing gives up after one try.
    if (process.crashed || (process.closed && world.scenario.faulty)) return;
    const auto is_live = [&](const rules::Claim& claim) {
        return rules::client_tag(claim.id) == process.tag &&
               claim.active(database_time(world.now()));
    };
    for (const auto& name : world.scenario.names) {
        auto row = world.table->row(name);
        if (!row) continue;
        // To every reader, a head that has missed its turn is gone.
        rules::drop_expired(*row, database_time(world.now()));
        const auto is_left = [&](const rules::Grant* grant) {
            return is_live(*grant) && grant->open() && !may_be_left(world, *grant);
        };
        if (std::ranges::any_of(row->queue, is_live) ||
            std::ranges::any_of(rules::grants(*row), is_left)) {
            violation("{} is idle, but has left a claim or a hold in {}", process.tag,
                      describe(*row));
        }
    }
}

}  // namespace caslock::simulation
