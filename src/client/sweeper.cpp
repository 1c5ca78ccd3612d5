#include "client/sweeper.hpp"

#include "base/thread.hpp"
#include "rules/acquire.hpp"
#include "rules/queue.hpp"

#include <utility>

namespace caslock::detail {
namespace {

constexpr std::size_t max_leftovers = 1024;

}  // namespace

void Sweeper::add(std::string_view name, std::string_view id) {
    const std::scoped_lock lock{mutex_};
    if (stopping_ || backlog_.size() >= max_leftovers) return;
    if (!thread_.joinable()) thread_ = start_thread([this] { run(); });
    backlog_.push_back({std::string{name}, std::string{id}, now() + rules::waiter_lease});
    changed_.notify_one();
}

void Sweeper::run() {
    std::unique_lock lock{mutex_};
    while (true) {
        changed_.wait(lock, [&] { return stopping_ || !backlog_.empty(); });
        if (stopping_) return;
        auto leftovers = std::exchange(backlog_, {});
        lock.unlock();
        const auto pause = sweep(leftovers) ? interval : 10 * interval;
        lock.lock();
        backlog_.splice(backlog_.end(), leftovers);
        wait_until(changed_, lock, now() + pause, [&] { return stopping_.load(); });
    }
}

bool Sweeper::sweep(std::list<Leftover>& leftovers) {
    leftovers.remove_if([](const Leftover& left) { return left.expires < now(); });
    for (auto left = leftovers.begin(); left != leftovers.end() && !stopping_;) {
        const auto withdraw = [&](auto& row, Time time) { rules::withdraw(row, time, left->id); };
        const Call call{now() + std::min<Duration>(table_.timeout(), 1s)};
        try {
            const auto done =
                table_.try_change(left->name, Durability::relaxed, left->race, call, withdraw);
            left = done ? leftovers.erase(left) : std::next(left);
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::unavailable) return false;
            left = leftovers.erase(left);
        }
    }
    return true;
}

void Sweeper::stop() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    auto thread = std::move(thread_);
    lock.unlock();
    changed_.notify_one();
    if (thread.joinable()) thread.join();
}

}  // namespace caslock::detail
