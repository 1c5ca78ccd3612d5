#include "simulation/safety.hpp"

#include "simulation/describe.hpp"

namespace caslock::simulation {
namespace {

// A timer fires on the first true microsecond at which a drifting clock has reached it.
constexpr Duration allowed_overrun = 2s + 1ms;

// By the deadline and not by Hold::held(), which a revocation ends while the holder winds down.
// Also held() records an expiry, and so could hide a renewal that revives.
bool is_within_lease(const Acquisition& held, TrueTime now) {
    return held.process().clock.read(now) < held.hold->deadline();
}

void check_exclusion(const Acquisition& granted, const std::vector<const Acquisition*>& rivals,
                     TrueTime now) {
    auto capacity = granted.capacity();
    std::size_t count = 1;
    std::string others;
    for (const auto* other : rivals) {
        if (!other->hold) continue;
        const bool holds = is_within_lease(*other, now);
        if (!holds && now >= other->kept_at_least) continue;
        capacity = std::min(capacity, other->capacity());
        others += count++ > 1 ? " and " : "";
        others +=
            holds ? other->id() + " holds it"
                  : fmt::format("{} keeps it until {}", other->id(), seconds(other->kept_at_least));
    }
    if (count <= capacity) return;
    violation("{}: {} was granted {} while {}", capacity == 1 ? "overlap" : "semaphore overfilled",
              granted.id(), granted.request.name, others);
}

// Shared holders may hear of their grants in another order than the database made them.
void check_token(const Acquisition& granted, const std::vector<const Acquisition*>& rivals) {
    const auto token = granted.hold->grant.token;
    for (const auto* other : rivals) {
        if (!other->hold) continue;
        const auto earlier = other->hold->grant.token;
        const bool ordered =
            granted.conflicts_with(*other) || other->call->answered < granted.call->began;
        if (token == earlier || (ordered && token < earlier)) {
            violation("the token {} of {} is not above the token {} of {}", describe_token(token),
                      granted.id(), describe_token(earlier), other->id());
        }
    }
}

// No grant is made before its request, or before a conflicting hold has ended.
TrueTime earliest_grant(const Acquisition& granted, const std::vector<const Acquisition*>& rivals) {
    auto earliest = granted.call->began;
    for (const auto* other : rivals) {
        if (!other->hold || !granted.conflicts_with(*other)) continue;
        earliest = std::max(earliest, other->process().clock.reaches(other->hold->deadline()));
    }
    return earliest;
}

void check_failure(const World& world, const Call& call, const engine::Failure& failure) {
    const auto& scenario = world.scenario;
    if (failure.kind == ErrorKind::deadlock) return;  // See check_refusal().
    if (failure.kind == ErrorKind::cancelled &&
        (call.cancelled != forever || call.process->closed)) {
        return;
    }
    // A statement that a fault has hit may take a timeout to fail, and the call then has to end.
    const auto recovered = scenario.faults_end + 2 * scenario.timeout + allowed_overrun;
    if (failure.kind == ErrorKind::unavailable && scenario.faulty && world.now() <= recovered)
        return;
    violation("{} failed with no fault to cause it: {}", call.what, failure.message);
}

}  // namespace

void record_answer(World& world, Call& call, const std::optional<engine::Failure>& failure) {
    const auto now = world.now();
    if (call.answered != forever) violation("{} was answered twice", call.what);
    world.last_answer = call.answered = now;
    world.add_to_digest(failure ? static_cast<std::int64_t>(failure->kind) : -1);

    const auto& process = *call.process;
    const auto from = std::max(std::min(call.wait_end, call.cancelled), process.paused_until);
    if (from != forever) {
        const auto took = process.clock.read(now) - process.clock.read(from);
        if (took > world.scenario.timeout + allowed_overrun) {
            violation("{} ended {} s past its wait", call.what, seconds(took));
        }
    }
    if (failure) check_failure(world, call, *failure);
}

void record_grant(World& world, Acquisition& granted, engine::HoldPtr hold) {
    const auto now = world.now();
    const auto& asked = granted.request.grant;
    auto& process = granted.process();
    world.add_to_digest(hold->grant.token);
    granted.deadline = hold->deadline();
    granted.hold = std::move(hold);
    if (!asked.detached) process.holds.push_back(&granted);
    if (granted.hold->grant.id != asked.id) violation("{} was given another's hold", asked.id);
    if (granted.deadline - process.clock.read(now) < asked.lease / 2) {
        violation("{} was granted with less than half of its lease left", asked.id);
    }
    const auto rivals = world.history.rivals_of(granted);
    check_exclusion(granted, rivals, now);
    check_token(granted, rivals);
    if (asked.min_hold > 0s)
        record_keep(world, granted, earliest_grant(granted, rivals), asked.min_hold);
}

// A client knows the database's clock only to within the margin of a lease.
void record_keep(const World& world, Acquisition& held, TrueTime from, Duration duration) {
    const auto margin = duration / 100 + 10ms;
    held.kept_at_least = std::max(held.kept_at_least, from + duration - margin);
    held.kept_at_most = std::max(held.kept_at_most, world.now() + duration + margin);
}

void check_losses_were_told(const World& world, const Process& process) {
    for (const auto* held : process.holds) {
        const auto due = std::max(held->grace_start(), process.paused_until);
        if (!held->told_lost && world.now() > due) {
            violation("the loss of {} was not reported by {}", held->id(), seconds(due));
        }
    }
}

void follow_deadlines(const World& world, Process& process) {
    for (auto* held : process.holds) {
        const auto deadline = held->hold->deadline();
        if (deadline > held->deadline && world.now() >= held->grace_start()) {
            violation("{} was revived after its lease ran out at {}", held->id(),
                      seconds(held->grace_start()));
        }
        held->deadline = deadline;
    }
}

void check_no_common_name(const Process& process, const engine::Statement& first,
                          const engine::Statement& second) {
    for (const auto name : names_in(second)) {
        if (std::ranges::count(names_in(first), name) > 0) {
            violation("{} has two statements in flight for '{}'", process.tag, name);
        }
    }
}

}  // namespace caslock::simulation
