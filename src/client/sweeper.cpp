#include "client/sweeper.hpp"

#include "base/thread.hpp"

#include <utility>

namespace caslock::detail {
namespace {

constexpr std::size_t max_writes = 65'536;
// Tries start short, since close() waits for the one under way. They grow for a distant server.
constexpr Duration short_try = 1s;

}  // namespace

void Sweeper::add(Write write) noexcept {
    ignoring_errors([&] {
        const std::scoped_lock lock{mutex_};
        if (stopping_ || backlog_.size() >= max_writes) return;
        backlog_.push_back(std::move(write));
        if (!thread_.joinable()) thread_ = start_thread([this] { run(); });
        changed_.notify_one();
    });
}

void Sweeper::run() {
    std::unique_lock lock{mutex_};
    for (auto limit = short_try;;) {
        changed_.wait(lock, [&] { return stopping_ || !backlog_.empty(); });
        if (stopping_) return;
        auto writes = std::exchange(backlog_, {});
        lock.unlock();
        const bool answered = sweep(writes, limit, [&] { return stopping_.load(); });
        limit = writes.empty() ? short_try : std::min(limit * (answered ? 1 : 2), max_timeout);
        lock.lock();
        backlog_.splice(backlog_.end(), writes);
        // The database has just had its last try.
        if (stopping_ && !answered) backlog_.clear();
        wait_until(changed_, lock, now() + (answered ? interval : 10 * interval),
                   [&] { return stopping_.load(); });
    }
}

bool Sweeper::sweep(std::list<Write>& writes, Duration limit,
                    const std::function<bool()>& interrupted) {
    writes.remove_if([](const Write& write) { return !write.wanted(); });
    for (auto write = writes.begin(); write != writes.end() && !interrupted();) {
        const Call call{now() + std::min(table_.timeout(), limit)};
        try {
            const auto seen =
                table_.try_change(write->name, write->durability, write->race, call, write->rule);
            if (seen && write->done) write->done(*seen);
            write = seen ? writes.erase(write) : std::next(write);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) {
                write = writes.erase(write);
                continue;
            }
            // The others go first next time, in case the trouble is this one's alone.
            writes.splice(writes.end(), writes, write);
            return false;
        }
    }
    return true;
}

void Sweeper::request_stop() noexcept {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
    changed_.notify_one();
}

void Sweeper::stop() noexcept {
    request_stop();
    std::unique_lock lock{mutex_};
    auto thread = std::move(thread_);
    lock.unlock();
    if (thread.joinable()) thread.join();

    lock.lock();
    auto writes = std::exchange(backlog_, {});
    lock.unlock();
    const auto end = now() + short_try;
    ignoring_errors([&] { sweep(writes, short_try, [&] { return now() >= end; }); });
}

}  // namespace caslock::detail
