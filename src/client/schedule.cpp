#include "client/schedule.hpp"

#include "base/thread.hpp"

#include <utility>

namespace caslock::detail {
namespace {

constexpr std::size_t max_due_at_once = 500;

}  // namespace

void Schedule::add(const std::shared_ptr<Hold>& hold, Instant due) {
    const std::scoped_lock lock{mutex_};
    if (due == never || stopping_ || hold->ended()) return;
    if (!thread_.joinable()) thread_ = start_thread([this] { run(); });
    take({std::exchange((*hold).*slot_, due), hold.get()});
    due_.emplace(Key{due, hold.get()}, hold);
    ++leases_[hold->terms.lease];
    if (due < next_look_) {
        next_look_ = due;
        changed_.notify_one();
    }
}

void Schedule::remove(Hold& hold) {
    const std::scoped_lock lock{mutex_};
    take({hold.*slot_, &hold});
}

std::shared_ptr<Hold> Schedule::take(const Key& key) {
    auto node = due_.extract(key);
    if (!node) return nullptr;
    const auto lease = leases_.find(node.mapped()->terms.lease);
    if (--lease->second == 0) leases_.erase(lease);
    return std::move(node.mapped());
}

Holds Schedule::holds() {
    const std::scoped_lock lock{mutex_};
    auto all = handling_;
    for (const auto& [_, hold] : due_) all.push_back(hold);
    return all;
}

Duration Schedule::shortest_lease() {
    const std::scoped_lock lock{mutex_};
    return leases_.empty() ? max_duration : leases_.begin()->first;
}

void Schedule::run() {
    std::unique_lock lock{mutex_};
    while (!stopping_) {
        // The plan stands even when its hold has gone, so that short holds need not wake us.
        const auto time = now();
        if (time < next_look_) {
            doze(changed_, lock, next_look_);
            continue;
        }
        while (!due_.empty() && due_.begin()->first.first <= time &&
               handling_.size() < max_due_at_once) {
            handling_.push_back(take(Key{due_.begin()->first}));
        }
        next_look_ = due_.empty() ? never : due_.begin()->first.first;
        if (handling_.empty()) continue;
        lock.unlock();
        handler_(handling_);
        lock.lock();
        handling_.clear();
    }
}

void Schedule::stop() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    auto thread = std::move(thread_);
    lock.unlock();
    changed_.notify_one();
    if (thread.joinable()) thread.join();

    lock.lock();
    due_.clear();
    leases_.clear();
}

}  // namespace caslock::detail
