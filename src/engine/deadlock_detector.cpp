#include "engine/deadlock_detector.hpp"

#include "base/text.hpp"

#include <utility>

namespace caslock::engine {
namespace {

// However many waits begin, readings take at most one part in this many of the time.
constexpr int reading_share = 5;

Failure deadlock_failure(const std::vector<rules::Wait>& cycle) {
    std::string text = cycle.front().owner;
    for (std::size_t i = 0; i < cycle.size(); ++i) {
        text += fmt::format("{} waits for {} behind {}", i == 0 ? "" : ", which",
                            detail::quote(cycle[i].name), cycle[(i + 1) % cycle.size()].owner);
    }
    return {ErrorKind::deadlock,
            fmt::format(
                "deadlock: {}; release the other locks and try again, or take them in one order",
                printable(text))};
}

}  // namespace

// Only a new wait closes a cycle, so the first reading finds nearly all. The later ones are for an
// older wait that was written late, or that a run has hidden.
Instant DeadlockDetector::due(const Context& context) const {
    if (sent_at_ || context.holders_waiting.empty()) return never;
    return context.holder_began_wait ? earliest_ : next_;
}

void DeadlockDetector::start(Context& context, Instant now) {
    sent_at_ = now;
    if (std::exchange(context.holder_began_wait, false)) interval_ = min_deadlock_interval;
}

DeadlockDetector::Findings DeadlockDetector::finish(const rules::Waits& waits,
                                                    const Context& context, Instant now) {
    const auto sent_at = std::exchange(sent_at_, std::nullopt).value();
    Findings findings;
    for (const auto& owner : waits.blocking) {
        const auto found = context.holders_waiting.find(owner);
        if (found != context.holders_waiting.end()) findings.blocking.push_back(found->second);
    }

    auto earlier = std::exchange(suspects_, {});
    for (const auto& [id, cycle] : waits.cycles) {
        const auto waiter = context.waiters.find(id);
        if (waiter == context.waiters.end()) continue;
        const auto before = earlier.find(id);
        const bool same = before != earlier.end() && before->second.cycle == cycle;
        if (same && sent_at >= before->second.since + deadlock_confirmation) {
            findings.victims.emplace_back(waiter->second, deadlock_failure(cycle));
        } else {
            suspects_[id] = {cycle, same ? before->second.since : now};
        }
    }

    earliest_ = now + std::min((now - sent_at) * (reading_share - 1), max_deadlock_interval / 4);
    next_ = std::max(earliest_, now + (suspects_.empty() ? interval_ : deadlock_confirmation));
    interval_ = std::min(interval_ * 2, max_deadlock_interval);
    return findings;
}

}  // namespace caslock::engine
