#include "store/connection/listener.hpp"

#include "base/thread.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>

namespace caslock::store {

using namespace std::chrono_literals;

namespace {

constexpr Duration linger = 5s;
constexpr Duration pause_after_failure = 2s;

}  // namespace

Listener::Listener(std::shared_ptr<const Database> database, Watchdog& watchdog, Hooks hooks,
                   Duration timeout)
    : pool_{std::move(database), 1},
      watchdog_{watchdog},
      hooks_{std::move(hooks)},
      timeout_{timeout} {}

Listener::~Listener() {
    {
        const std::scoped_lock lock{mutex_};
        stopping_ = true;
    }
    changed_.notify_one();
    pool_.close();
    if (stop_event_ >= 0) eventfd_write(stop_event_, 1);
    if (thread_.joinable()) thread_.join();
    if (stop_event_ >= 0) close(stop_event_);
}

bool Listener::want() {
    const std::scoped_lock lock{mutex_};
    wanted_until_ = detail::now() + linger;
    if (!thread_.joinable()) {
        if (stop_event_ < 0) stop_event_ = eventfd(0, EFD_CLOEXEC);
        detail::ignoring_errors([&] { thread_ = detail::start_thread([this] { run(); }); });
    }
    changed_.notify_one();
    return live_;
}

bool Listener::wanted() {
    const std::scoped_lock lock{mutex_};
    live_ = !stopping_ && detail::now() < wanted_until_;
    return live_;
}

void Listener::run() {
    std::unique_lock lock{mutex_};
    while (true) {
        changed_.wait(lock, [&] { return stopping_ || detail::now() < wanted_until_; });
        if (stopping_) return;
        lock.unlock();
        Duration pause{};
        try {
            if (!receive()) return;
        } catch (const std::exception& error) {
            hooks_.log(LogLevel::debug, fmt::format("not listening for now: {}", error.what()));
            pause = pause_after_failure;
        }
        lock.lock();
        live_ = false;
        hooks_.wake({});
        detail::wait_until(changed_, lock, detail::now() + pause, [&] { return stopping_; });
    }
}

// Returns false if this database will never notify.
bool Listener::receive() {
    const auto deadline = detail::now() + timeout_;
    const auto connection = pool_.borrow({deadline, Priority::renewal});
    connection->start(watchdog_, deadline);
    if (!connection->listen(hooks_.tag, deadline)) return false;

    std::array<pollfd, 2> sources{{{connection->socket(), POLLIN, 0}, {stop_event_, POLLIN, 0}}};
    while (wanted()) {
        for (const auto& id : connection->notifications()) hooks_.wake(id);
        poll(sources.data(), sources.size(), 1000);
    }
    return true;
}

}  // namespace caslock::store
