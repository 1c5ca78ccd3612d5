#include "store/watchdog.hpp"

#include "base/thread.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utility>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

// The time that a cancel gets to arrive and be answered, or an eighth of a short call.
constexpr Duration cancel_lead = 250ms;
// Against a frozen server each one keeps a thread.
constexpr std::size_t max_cancels = 32;

}  // namespace

Watchdog::~Watchdog() {
    {
        const std::scoped_lock lock{mutex_};
        stopping_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) thread_.join();

    std::unique_lock lock{cancels_->mutex};
    detail::wait_until(cancels_->changed, lock, detail::now() + cancel_lead,
                       [&] { return cancels_->under_way == 0; });
}

// A pooler passes a cancel on only while the session's connection is open, so the thread keeps a
// duplicate of its socket.
void Watchdog::start_cancel(const Entry& entry) {
    const std::scoped_lock lock{cancels_->mutex};
    if (cancels_->under_way == max_cancels) return;
    const int kept_open = fcntl(entry.socket, F_DUPFD_CLOEXEC, 3);
    try {
        detail::start_thread([cancels = cancels_, cancel = entry.cancel, kept_open] {
            detail::ignoring_errors(cancel);
            close(kept_open);
            const std::scoped_lock done{cancels->mutex};
            --cancels->under_way;
            cancels->changed.notify_all();
        }).detach();
        ++cancels_->under_way;
    } catch (const std::exception&) {
        close(kept_open);  // The call still ends at its deadline.
    }
}

void Watchdog::run() {
    std::unique_lock lock{mutex_};
    while (!stopping_) {
        // The plan stands even when its call has ended, so that later calls need not wake us.
        if (const auto now = detail::now(); now >= next_look_) {
            next_look_ = detail::never;
            for (auto& entry : entries_) {
                if (entry.cancel && now >= entry.cancel_at &&
                    !std::exchange(entry.cancelled, true)) {
                    start_cancel(entry);
                }
                if (now < entry.deadline) {
                    next_look_ =
                        std::min(next_look_, entry.cancelled ? entry.deadline : entry.cancel_at);
                } else if (!std::exchange(entry.fired, true)) {
                    // Shutting only the reading side wakes the driver, and tells the peer nothing.
                    shutdown(entry.socket, entry.cancelled ? SHUT_RD : SHUT_RDWR);
                }
            }
        }
        detail::doze(changed_, lock, next_look_);
    }
}

Watchdog::Watch::Watch(Watchdog& dog, int socket, const Cancel& cancel, detail::Instant deadline)
    : dog_{dog} {
    const auto lead = std::clamp<Duration>((deadline - detail::now()) / 8, 0s, cancel_lead);
    const auto cancel_at = cancel ? deadline - lead : deadline;
    const std::scoped_lock lock{dog.mutex_};
    if (!dog.thread_.joinable()) dog.thread_ = detail::start_thread([&dog] { dog.run(); });
    entry_ = dog.entries_.insert(dog.entries_.end(), {socket, cancel, cancel_at, deadline});
    if (cancel_at < dog.next_look_) {
        dog.next_look_ = cancel_at;
        dog.changed_.notify_one();
    }
}

bool Watchdog::Watch::finish() {
    if (const auto entry = std::exchange(entry_, std::nullopt)) {
        const std::scoped_lock lock{dog_.mutex_};
        interrupted_ = (*entry)->cancelled || (*entry)->fired;
        dog_.entries_.erase(*entry);
    }
    return interrupted_;
}

}  // namespace caslock::store
