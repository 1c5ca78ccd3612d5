#include "store/watchdog.hpp"

#include "base/thread.hpp"

#include <sys/socket.h>

#include <utility>

namespace caslock::store {

Watchdog::~Watchdog() {
    {
        const std::scoped_lock lock{mutex_};
        stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();
}

void Watchdog::run() {
    std::unique_lock lock{mutex_};
    while (!stopping_) {
        // The plan stands even when its call has ended, so that later calls need not wake us.
        if (const auto now = detail::now(); now >= next_look_) {
            next_look_ = detail::never;
            for (auto& entry : entries_) {
                if (entry.deadline > now) {
                    next_look_ = std::min(next_look_, entry.deadline);
                } else if (!std::exchange(entry.fired, true)) {
                    shutdown(entry.socket, SHUT_RDWR);
                }
            }
        }
        detail::doze(changed_, lock, next_look_);
    }
}

Watchdog::Watch::Watch(Watchdog& dog, int socket, detail::Instant deadline) : dog_{dog} {
    const std::scoped_lock lock{dog.mutex_};
    if (!dog.thread_.joinable()) dog.thread_ = detail::start_thread([&dog] { dog.run(); });
    entry_ = dog.entries_.insert(dog.entries_.end(), {socket, deadline});
    if (deadline < dog.next_look_) {
        dog.next_look_ = deadline;
        dog.changed_.notify_one();
    }
}

Watchdog::Watch::~Watch() {
    const std::scoped_lock lock{dog_.mutex_};
    dog_.entries_.erase(entry_);
}

bool Watchdog::Watch::fired() const {
    const std::scoped_lock lock{dog_.mutex_};
    return entry_->fired;
}

}  // namespace caslock::store
