#include "runtime/serial_queue.hpp"

#include "base/thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

namespace caslock::runtime {

struct SerialQueue::State : std::enable_shared_from_this<State> {
    void start() {
        if (closed || thread.joinable()) return;
        thread = detail::start_thread([self = shared_from_this()] { self->run(); });
    }

    void run() {
        std::unique_lock lock{mutex};
        while (true) {
            changed.wait(lock, [&] { return closed || !backlog.empty(); });
            if (backlog.empty()) return;
            auto call = std::move(backlog.front());
            backlog.pop_front();
            lock.unlock();
            // What it has captured is destroyed before the mutex is taken again.
            detail::ignoring_errors(std::exchange(call, {}));
            lock.lock();
        }
    }

    std::size_t max_backlog = 0;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::function<void()>> backlog;
    bool closed = false;
    std::thread thread;
};

SerialQueue::SerialQueue(std::size_t max_backlog) : state_{std::make_shared<State>()} {
    state_->max_backlog = max_backlog;
}

void SerialQueue::start() {
    const std::scoped_lock lock{state_->mutex};
    state_->start();
}

void SerialQueue::post(std::function<void()> call) {
    // The call may destroy this queue as soon as the mutex is free.
    const auto state = state_;
    std::unique_lock lock{state->mutex};
    if (state->closed || state->backlog.size() >= state->max_backlog) return;
    state->backlog.push_back(std::move(call));
    detail::ignoring_errors([&] { state->start(); });
    lock.unlock();
    state->changed.notify_one();
}

void SerialQueue::close() {
    std::unique_lock lock{state_->mutex};
    state_->closed = true;
    auto thread = std::move(state_->thread);
    lock.unlock();
    state_->changed.notify_one();
    if (thread.get_id() == std::this_thread::get_id()) thread.detach();
    if (thread.joinable()) thread.join();
}

}  // namespace caslock::runtime
