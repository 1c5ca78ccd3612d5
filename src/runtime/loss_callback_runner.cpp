#include "runtime/loss_callback_runner.hpp"

#include "base/thread.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace caslock::runtime {

struct LossCallbackRunner::Queue : std::enable_shared_from_this<Queue> {
    // Makes sure that some thread is outside a callback, and so will take the next source.
    void ensure_ready() {
        if (ready > 0) return;
        detail::start_thread([self = shared_from_this()] { self->work(); }).detach();
        ++ready;
    }

    void work() {
        std::unique_lock lock{mutex};
        for (;; ++ready) {
            changed.wait(lock, [&] { return !sources.empty() || closed || ready > 1; });
            --ready;
            if (sources.empty()) return;
            auto source = std::move(sources.front());
            sources.pop_front();
            if (!sources.empty()) detail::ignoring_errors([&] { ensure_ready(); });
            lock.unlock();
            source.request_stop();
            lock.lock();
        }
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<std::stop_source> sources;
    std::size_t ready = 0;
    bool started = false;
    bool closed = false;
};

LossCallbackRunner::LossCallbackRunner() : queue_{std::make_shared<Queue>()} {}

void LossCallbackRunner::start() {
    const std::scoped_lock lock{queue_->mutex};
    if (queue_->started || queue_->closed) return;
    queue_->ensure_ready();
    queue_->started = true;
}

void LossCallbackRunner::request_stop(std::stop_source source) {
    if (!source.stop_possible()) return;
    const std::scoped_lock lock{queue_->mutex};
    queue_->sources.push_back(std::move(source));
    // With no thread to be had, it waits for a callback that is running.
    detail::ignoring_errors([&] { queue_->ensure_ready(); });
    queue_->changed.notify_one();
}

void LossCallbackRunner::close() {
    const std::scoped_lock lock{queue_->mutex};
    queue_->closed = true;
    queue_->changed.notify_all();
}

}  // namespace caslock::runtime
