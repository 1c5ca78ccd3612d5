#include "base/thread.hpp"

#include <caslock/lead.hpp>

#include <semaphore.h>

#include <atomic>
#include <cerrno>

namespace caslock {

// sem_post is among the few calls that a signal handler may make.
struct StopSource::State {
    sem_t woken{};
    std::atomic<bool> requested = false;
    std::stop_source source;
    std::thread thread;
    detail::ForkDetector fork_detector;
};

StopSource::StopSource() : state_{std::make_unique<State>()} {
    sem_init(&state_->woken, 0, 0);
    state_->thread = detail::start_thread([&state = *state_] {
        while (sem_wait(&state.woken) != 0 && errno == EINTR) {
        }
        if (state.requested) state.source.request_stop();
    });
}

StopSource::~StopSource() {
    if (state_->fork_detector.forked()) {
        std::ignore = state_.release();
        return;
    }
    sem_post(&state_->woken);
    state_->thread.join();
    sem_destroy(&state_->woken);
}

void StopSource::request_stop() const noexcept {
    if (!state_->requested.exchange(true)) sem_post(&state_->woken);
}

std::stop_token StopSource::get_token() const noexcept { return state_->source.get_token(); }

}  // namespace caslock
