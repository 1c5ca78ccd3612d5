#include "client/schedule.hpp"

#include "base/thread.hpp"

#include <utility>

namespace caslock::detail {
namespace {

constexpr std::size_t max_due_at_once = 500;

}  // namespace

void Schedule::add(const std::shared_ptr<Hold>& hold, Instant due) {
    const std::scoped_lock lock{mutex_};
    if (due == never || hold->ended()) return;
    if (!stopping_ && !thread_.joinable()) thread_ = start_thread([this] { run(); });
    due_.erase({std::exchange((*hold).*slot_, due), hold.get()});
    due_.emplace(std::pair{due, hold.get()}, hold);
    if (due < next_look_) {
        next_look_ = due;
        changed_.notify_one();
    }
}

void Schedule::remove(Hold& hold) {
    const std::scoped_lock lock{mutex_};
    due_.erase({hold.*slot_, &hold});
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
        Holds batch;
        while (!due_.empty() && due_.begin()->first.first <= time &&
               batch.size() < max_due_at_once) {
            batch.push_back(std::move(due_.extract(due_.begin()).mapped()));
        }
        next_look_ = due_.empty() ? never : due_.begin()->first.first;
        lock.unlock();
        handler_(std::exchange(batch, {}));
        lock.lock();
    }
}

Holds Schedule::stop() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    auto thread = std::move(thread_);
    lock.unlock();
    changed_.notify_one();
    if (thread.joinable()) thread.join();

    lock.lock();
    Holds left;
    for (auto& [_, hold] : std::exchange(due_, {})) left.push_back(std::move(hold));
    return left;
}

}  // namespace caslock::detail
