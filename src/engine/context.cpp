#include "engine/context.hpp"

namespace caslock::engine {

Duration Context::jitter(Duration step) {
    return step -
           Duration{std::uniform_int_distribution<Duration::rep>{0, step.count() / 2}(random_)};
}

// Responses may overtake each other, and a skew that was once needed stays so.
void Context::learn(store::Traits told) {
    told.reached = told.reached || traits.reached;
    told.skew = std::max(told.skew, traits.skew);
    traits = told;
}

void Context::add(const WaiterPtr& waiter) {
    waiters.emplace(waiter->id(), waiter);
    if (waiter->request.holds_others) holders_waiting.emplace(waiter->request.grant.owner, waiter);
}

void Context::remove(const Waiter& waiter) {
    waiters.erase(waiter.id());
    if (!waiter.request.holds_others) return;
    const auto [first, end] = holders_waiting.equal_range(waiter.request.grant.owner);
    const auto entry =
        std::find_if(first, end, [&](auto& each) { return each.second.get() == &waiter; });
    if (entry != end) holders_waiting.erase(entry);
}

void Context::add(const Hold& hold) {
    if (hold.grant.renewal == Renewal::background) ++leases[hold.grant.usable_lease()];
}

void Context::remove(const Hold& hold) {
    if (hold.grant.renewal != Renewal::background) return;
    const auto lease = hold.grant.usable_lease();
    if (--leases[lease] == 0) leases.erase(lease);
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
