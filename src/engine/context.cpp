#include "engine/context.hpp"

namespace caslock::engine {

Duration Context::jitter(Duration step) {
    return step -
           Duration{std::uniform_int_distribution<Duration::rep>{0, step.count() / 2}(random_)};
}

void Context::add(const WaiterPtr& waiter) {
    waiters.emplace(waiter->id(), waiter);
    if (waiter->request.holds_others) holders_waiting.emplace(waiter->request.grant.owner, waiter);
}

void Context::remove(const Waiter& waiter) {
    waiters.erase(waiter.id());
    if (!waiter.request.holds_others) return;
    auto entry = holders_waiting.lower_bound(waiter.request.grant.owner);
    while (entry->second.get() != &waiter) ++entry;
    holders_waiting.erase(entry);
}

void Context::add(const Hold& hold) {
    if (hold.grant.renewal == Renewal::background) ++leases[hold.grant.lease];
}

void Context::remove(const Hold& hold) {
    if (hold.grant.renewal != Renewal::background) return;
    if (--leases[hold.grant.lease] == 0) leases.erase(hold.grant.lease);
}

void Context::report(EventKind kind, std::string_view name, Token token, Duration duration,
                     std::string_view detail) {
    if (!settings.wants_events) return;
    outbox.events.push_back({kind, std::string{name}, token, duration, std::string{detail}});
}

void Context::report_loss(const HoldPtr& hold, Signal signal, Instant now) {
    if (!hold->take_loss(now)) return;
    const auto& grant = hold->grant;
    report(EventKind::lost, grant.name, grant.token, now - grant.granted_at, hold->why_lost(now));
    if (signal == Signal::by_runtime) outbox.losses.push_back(hold);
}

}  // namespace caslock::engine
