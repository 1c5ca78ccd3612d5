#include "engine/waiters.hpp"

namespace caslock::engine {
namespace {

constexpr auto lowest_order = std::numeric_limits<std::int64_t>::min();

Waiters::List list_of(Waiter::State state) { return static_cast<Waiters::List>(state); }

}  // namespace

Waiters::Key Waiters::key(List list, const Waiter& waiter) {
    Duration order{};
    if (list == List::queued) order = waiter.since.time_since_epoch();
    if (list == List::backing_off) order = waiter.ready_at.time_since_epoch();
    if (list == List::by_wait_end) order = waiter.request.wait_end.time_since_epoch();
    return {list, order.count(), waiter.number};
}

void Waiters::add(const WaiterPtr& waiter) {
    ++size_;
    lists_.emplace(key(List::arrived, *waiter), waiter);
    if (waiter->request.wait_end != never) lists_.emplace(key(List::by_wait_end, *waiter), waiter);
    if (waiter->request.break_after) lists_.emplace(key(List::revoking, *waiter), waiter);
}

void Waiters::remove(Waiter& waiter) {
    --size_;
    leave_state(waiter);
    lists_.erase(key(List::by_wait_end, waiter));
    lists_.erase(key(List::revoking, waiter));
    waiter.state = Waiter::State::ended;
}

void Waiters::leave_state(const Waiter& waiter) {
    if (waiter.state == Waiter::State::queued) {
        auto run = runs_.extract(std::prev(runs_.upper_bound(waiter.since)));
        if (--run.mapped() > 0) {
            if (run.key() == waiter.since) run.key() = after(List::queued, waiter)->since;
            runs_.insert(std::move(run));
        }
    }
    lists_.erase(key(list_of(waiter.state), waiter));
}

void Waiters::move(const WaiterPtr& waiter, Waiter::State state, Instant ready_at) {
    leave_state(*waiter);
    waiter->state = state;
    waiter->ready_at = ready_at;
    lists_.emplace(key(list_of(state), *waiter), waiter);
}

void Waiters::enqueue(const WaiterPtr& waiter, Time since, Time run) {
    leave_state(*waiter);
    waiter->state = Waiter::State::queued;
    // Arrivals rise even if the row was lost meanwhile.
    waiter->since = last_arrival_ = std::max(since, last_arrival_ + 1us);
    lists_.emplace(key(List::queued, *waiter), waiter);
    const bool extends = run < since && !runs_.empty() && runs_.rbegin()->first >= run;
    ++(extends ? runs_.rbegin()->second : runs_[waiter->since]);
}

bool Waiters::split_run_at(const Waiter& waiter) {
    auto& [first, length] = *std::prev(runs_.upper_bound(waiter.since));
    if (first == waiter.since) return false;
    const auto ahead =
        static_cast<std::size_t>(std::distance(queued_at(first), queued_at(waiter.since)));
    runs_[waiter.since] = length - ahead;
    length = ahead;
    return true;
}

WaiterPtr Waiters::at(Lists::const_iterator place, List list) const {
    return place != lists_.end() && std::get<List>(place->first) == list ? place->second : nullptr;
}

Waiters::Lists::const_iterator Waiters::queued_at(Time since) const {
    return lists_.lower_bound({List::queued, since.time_since_epoch().count(), 0});
}

WaiterPtr Waiters::first(List list) const {
    return at(lists_.lower_bound({list, lowest_order, 0}), list);
}

WaiterPtr Waiters::after(List list, const Waiter& waiter) const {
    return at(lists_.upper_bound(key(list, waiter)), list);
}

std::vector<WaiterPtr> Waiters::all() const {
    std::vector<WaiterPtr> waiters;
    for (const auto& [place, waiter] : lists_) {
        if (std::get<List>(place) == list_of(waiter->state)) waiters.push_back(waiter);
    }
    return waiters;
}

std::vector<std::pair<const Waiter*, std::size_t>> Waiters::runs() const {
    std::vector<std::pair<const Waiter*, std::size_t>> firsts;
    firsts.reserve(runs_.size());
    for (const auto& [since, length] : runs_) {
        firsts.emplace_back(queued_at(since)->second.get(), length);
    }
    return firsts;
}

}  // namespace caslock::engine
