#include "store/connection/idle_monitor.hpp"

#include "base/thread.hpp"

namespace caslock::store {

constexpr Duration file_check_interval = std::chrono::milliseconds{250};

void IdleMonitor::start() {
    if (pool_.closed || thread_.joinable()) return;
    const auto run = [this] {
        for (Guard lock{pool_.mutex}; !pool_.closed;) {
            const auto pause = pool_.database->embedded() ? check_file(lock) : check_server(lock);
            closed_.wait_for(lock, pause, [&] { return pool_.closed; });
        }
    };
    detail::ignoring_errors([&] { thread_ = detail::start_thread(run); });
}

void IdleMonitor::join() {
    closed_.notify_all();
    if (thread_.joinable()) thread_.join();
}

// A connection to a deleted log keeps new ones out, and holds in a deleted file keep nobody out.
Duration IdleMonitor::check_file(Guard& lock) {
    // Under the mutex, since a fork must wait until a file is closed.
    if (std::ranges::any_of(pool_.idle, &Connection::stale)) close_all(pool_.take_all_idle());
    if (std::exchange(pool_.emptied, false)) {
        lock.unlock();
        detail::ignoring_errors(on_reopened_);
        lock.lock();
    }
    return file_check_interval;
}

// A connection that comes back later expires later, so nobody need tell this thread.
Duration IdleMonitor::check_server(Guard& lock) {
    auto& idle = pool_.idle;
    const auto cutoff = detail::now() - idle_timeout_;
    const auto kept =
        std::ranges::find_if(idle, [&](auto& each) { return each->idle_since > cutoff; });
    const auto pause = kept == idle.end() ? idle_timeout_ : (*kept)->idle_since - cutoff;
    Connections closing{std::move_iterator{idle.begin()}, std::move_iterator{kept}};
    idle.erase(idle.begin(), kept);
    lock.unlock();
    close_all(std::move(closing));
    lock.lock();
    return pause;
}

}  // namespace caslock::store
