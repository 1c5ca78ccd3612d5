#include "client/announcer.hpp"

#include "base/thread.hpp"

#include <caslock/error.hpp>

#include <deque>
#include <mutex>

namespace caslock::detail {

struct Announcer::Queue : std::enable_shared_from_this<Queue> {
    // Returns whether some thread is outside a callback, and so will take the next source.
    bool ensure_ready() {
        if (ready > 0) return true;
        try {
            start_thread([self = shared_from_this()] { self->work(); }).detach();
        } catch (const Error&) {
            return false;
        }
        ++ready;
        return true;
    }

    void work() {
        std::unique_lock lock{mutex};
        for (; !sources.empty(); ++ready) {
            auto source = std::move(sources.front());
            sources.pop_front();
            --ready;
            if (!sources.empty()) ensure_ready();
            lock.unlock();
            source.request_stop();
            lock.lock();
        }
        --ready;
    }

    std::mutex mutex;
    std::deque<std::stop_source> sources;
    std::size_t ready = 0;
};

Announcer::Announcer() : queue_{std::make_shared<Queue>()} {}

void Announcer::stop(std::stop_source source) {
    if (!source.stop_possible()) return;
    std::unique_lock lock{queue_->mutex};
    if (queue_->ensure_ready()) return queue_->sources.push_back(std::move(source));
    lock.unlock();
    source.request_stop();
}

}  // namespace caslock::detail
