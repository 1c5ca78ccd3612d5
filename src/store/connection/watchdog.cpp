#include "store/connection/watchdog.hpp"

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

// A proxy must not give the session's backend to another client before the cancel has arrived, so
// the thread keeps a duplicate of its socket.
void Watchdog::start_cancel(const Entry& entry) {
    const std::scoped_lock lock{cancels_->mutex};
    if (cancels_->under_way == max_cancels) return;
    const int kept_open = fcntl(entry.socket, F_DUPFD_CLOEXEC, 3);
    try {
        detail::start_thread([cancels = cancels_, cancel = entry.cancel, kept_open] {
            detail::ignoring_errors([&] { cancel(kept_open); });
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
        // next_check_ stays when its call ends, so that later calls need not wake this thread.
        if (const auto now = detail::now(); now >= next_check_) {
            next_check_ = detail::never;
            for (auto& entry : entries_) {
                if (entry.cancel && now >= entry.cancel_at &&
                    !std::exchange(entry.cancelled, true)) {
                    start_cancel(entry);
                }
                if (now < entry.deadline) {
                    next_check_ =
                        std::min(next_check_, entry.cancelled ? entry.deadline : entry.cancel_at);
                } else if (!std::exchange(entry.fired, true)) {
                    // Shutting only the reading side wakes the driver, and tells the peer nothing.
                    shutdown(entry.socket, entry.cancelled ? SHUT_RD : SHUT_RDWR);
                }
            }
        }
        detail::doze(changed_, lock, next_check_);
    }
}

Watchdog::Watch::Watch(Watchdog& watchdog, int socket, const Cancel& cancel,
                       detail::Instant deadline)
    : watchdog_{watchdog} {
    const auto lead = std::clamp<Duration>((deadline - detail::now()) / 8, 0s, cancel_lead);
    const auto cancel_at = cancel ? deadline - lead : deadline;
    const std::scoped_lock lock{watchdog.mutex_};
    if (!watchdog.thread_.joinable())
        watchdog.thread_ = detail::start_thread([&watchdog] { watchdog.run(); });
    entry_ =
        watchdog.entries_.insert(watchdog.entries_.end(), {socket, cancel, cancel_at, deadline});
    if (cancel_at < watchdog.next_check_) {
        watchdog.next_check_ = cancel_at;
        watchdog.changed_.notify_one();
    }
}

bool Watchdog::Watch::finish() {
    if (const auto entry = std::exchange(entry_, std::nullopt)) {
        const std::scoped_lock lock{watchdog_.mutex_};
        interrupted_ = (*entry)->cancelled || (*entry)->fired;
        watchdog_.entries_.erase(*entry);
    }
    return interrupted_;
}

}  // namespace caslock::store
