#include "simulation/service.hpp"

#include "simulation/describe.hpp"

#include <set>

namespace caslock::simulation {
namespace {

// Less than a turn, so that a claim which nobody stands behind shows.
constexpr Duration max_hand_off = 1200ms;
// From the reading that confirms a cycle until its victim has left the row.
constexpr Duration max_deadlock_report = 1500ms;

// The latest that anything of a request can be in the way of others.
TrueTime gone_by(const World& world, const Acquisition& other) {
    const auto& call = *other.call;
    if (call.answered == forever) return forever;
    const auto round_trip = 2 * world.scenario.max_latency;
    if (!other.hold) {
        // A cancellation does not wait long for its withdrawal.
        const bool hurried =
            call.cancelled <= call.answered - engine::letting_go_time(world.scenario.timeout) / 2;
        return call.answered + (hurried ? engine::brief_try : 0s);
    }
    // A renewal that was under way at the release may have added a lease.
    const auto lease = other.request.grant.lease;
    const auto expiry = std::min(other.let_go, other.lease_end()) + lease + round_trip;
    return std::max(std::min(other.released, expiry), other.kept_at_most) + round_trip;
}

void check_not_overtaken(const World& world, const Acquisition& waiter) {
    // A grant that takes two writes can be revoked between them, and its waiter then queues again.
    const auto& asked = waiter.request.grant;
    if (world.scenario.revokes && (asked.min_hold > 0s || asked.detached)) return;
    for (const auto* other : world.history.rivals_of(waiter)) {
        if (other->hold && other->conflicts_with(waiter) && other->call->began > waiter.arrived &&
            other->call->answered < waiter.call->wait_end) {
            violation("{} was served before {}, which was waiting since {}", other->id(),
                      waiter.id(), seconds(waiter.arrived));
        }
    }
}

void check_busy(const World& world, const Acquisition& refused) {
    for (const auto* other : world.history.rivals_of(refused)) {
        const bool limits = std::min(other->capacity(), refused.capacity()) < max_shared_holders;
        if (limits && gone_by(world, *other) >= refused.call->wait_end) return;
    }
    violation("{} was told busy, but nobody held or awaited {}", refused.id(),
              refused.request.name);
}

// Whether a chain of waiting owners leads from the name that `start` wants to the one it holds.
bool is_in_cycle(const Acquisition& start, const std::vector<Acquisition*>& nested) {
    std::set<std::string_view> wanted{start.request.name};
    for (std::size_t before = 0; std::exchange(before, wanted.size()) != wanted.size();) {
        for (const auto* other : nested) {
            if (wanted.contains(other->outer->request.name)) wanted.insert(other->request.name);
        }
    }
    return wanted.contains(start.outer->request.name);
}

}  // namespace

// An event names no request. But a write carries all that its client had for that name.
void note_arrivals(World& world, const Process& process, const engine::Statement& statement,
                   TrueTime sent_at, const std::vector<Event>& events) {
    if (world.scenario.faulty || !std::holds_alternative<engine::command::Write>(statement.command))
        return;
    const auto names = names_in(statement);
    const auto has_joined = [&](const std::string& name) {
        return std::ranges::count(names, name) > 0 &&
               std::ranges::any_of(events, [&](const Event& event) {
                   return event.kind == EventKind::waiting && event.name == name;
               });
    };
    for (auto& waiter : world.history.acquisitions) {
        const auto& call = *waiter.call;
        if (call.process == &process && has_joined(waiter.request.name) && waiter.request.queue &&
            call.pending() && call.began < sent_at && call.wait_end > sent_at) {
            waiter.arrived = std::min(waiter.arrived, world.now());
        }
    }
}

void note_cycles(World& world) {
    std::vector<Acquisition*> nested;
    for (auto& each : world.history.acquisitions) {
        if (each.outer != nullptr && each.call->pending()) nested.push_back(&each);
    }
    for (auto* each : nested) {
        if (is_in_cycle(*each, nested)) each->last_in_cycle = world.now();
    }
}

void check_turn(const World& world, const Acquisition& granted) {
    if (world.scenario.faulty || granted.arrived == forever) return;
    check_not_overtaken(world, granted);

    const auto now = world.now();
    auto free_since = granted.arrived;
    for (const auto* other : world.history.rivals_of(granted)) {
        if (other->call->pending()) {
            // Its wait has ended, and it is answered once it has left the queue.
            const auto ended = std::min(other->call->wait_end, other->call->cancelled);
            if (ended <= now) free_since = std::max(free_since, ended);
            continue;
        }
        const bool holds = other->hold && std::min(other->let_go, other->lease_end()) > now;
        free_since = std::max(free_since, holds ? other->call->answered : gone_by(world, *other));
    }
    const auto rest = world.scenario.pattern == Pattern::crowd ? engine::max_rest : 0s;
    if (now - free_since > max_hand_off + rest) {
        violation("{} was left waiting for a lock that was free since {}", granted.id(),
                  seconds(free_since));
    }
}

void check_refusal(const World& world, const Acquisition& refused,
                   const std::optional<engine::Failure>& failure) {
    if (!failure && world.now() < refused.call->wait_end) {
        violation("{} was told busy before its wait ended", refused.id());
    }
    if (world.scenario.faulty) return;
    if (!failure) {
        check_not_overtaken(world, refused);
        check_busy(world, refused);
    } else if (failure->kind == ErrorKind::deadlock &&
               refused.last_in_cycle < world.now() - max_deadlock_report) {
        violation("{} is in no cycle, but was told of a {}", refused.id(), failure->message);
    }
}

void check_loss_has_cause(const World& world, const Acquisition& lost) {
    const auto& request = lost.request;
    if (world.scenario.faulty || world.scenario.revokes || request.renewal == Renewal::manual ||
        request.max_hold != forever) {
        return;
    }
    violation("{} was lost with no fault to cause it: {}", lost.id(),
              lost.hold->why_lost(lost.process().clock.read(world.now())));
}

}  // namespace caslock::simulation
