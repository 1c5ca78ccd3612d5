#include "engine/leases.hpp"

#include "engine/loss.hpp"

#include <utility>

namespace caslock::engine {

void Leases::add(const HoldPtr& hold) {
    context_.add(*hold);
    holds_.push_back(hold);
    next_check_ = {};
}

void Leases::remove(const HoldPtr& hold) {
    if (std::erase(holds_, hold) == 0) return;
    context_.remove(*hold);
    if (renewal_due_) next_check_ = {};
}

void Leases::on_row(const store::Snapshot& seen, Instant now) {
    if (holds_.empty()) return;
    check_against_row(holds_, seen, now);
    next_check_ = {};
}

void Leases::on_renewed(std::span<const HoldPtr> renewed, Instant lease_start, Instant now) {
    for (const auto& hold : renewed) {
        failed_renewals_ = 0;
        next_check_ = {};
        if (!hold->extend(lease_start, now)) continue;
        context_.report(EventKind::renewed, name_, hold->grant.token, now - lease_start);
    }
}

Duration Leases::on_failure(const Failure& failure, Instant sent_at, Instant now) {
    const Grant* shortest = nullptr;
    for (const auto& hold : holds_) {
        if (hold->renewal_due(now) > now) continue;
        hold->note_failed_renewal(failure.message);
        if (shortest == nullptr || hold->grant.lease < shortest->lease) shortest = &hold->grant;
    }
    if (shortest == nullptr) return forever;
    const auto step = backoff_step(renewal_backoff(shortest->lease), ++failed_renewals_);
    // A try that hung has been pause enough.
    const auto pause = std::max<Duration>(context_.jitter(step) - (now - sent_at), 1ms);
    context_.report(EventKind::retried, name_, shortest->token, pause, failure.message);
    return pause;
}

bool Leases::check(Instant now) {
    if (now < next_check_) return false;
    auto next = never;
    bool due = false;
    for (const auto& hold : std::vector{holds_}) {
        context_.report_loss(hold, Context::Signal::by_runtime, now);
        // A lost hold stays until its deadline, since closing must release it.
        const auto deadline = hold->deadline();
        if (deadline <= now) {
            remove(hold);
            continue;
        }
        const auto renewal = hold->renewal_due(now);
        due = due || renewal <= now;
        next = std::min({next, deadline, renewal > now ? renewal : never});
        if (const auto loss = hold->held_until(); loss > now) next = std::min(next, loss);
    }
    next_check_ = next;
    return !std::exchange(renewal_due_, due) && due;
}

Duration Leases::time_limit() const {
    auto limit = forever;
    for (const auto& hold : holds_) {
        if (hold->grant.renewal != Renewal::background) continue;
        limit = std::min(limit, statement_limit_for(hold->grant.usable_lease()));
    }
    return limit;
}

}  // namespace caslock::engine
