#include "base/thread.hpp"

#include <unistd.h>

#include <csignal>

namespace caslock::detail {
namespace {

thread_local bool started_by_us = false;

}  // namespace

bool is_our_thread() { return started_by_us; }

std::thread start_thread(std::function<void()> body) {
    // A thread inherits its creator's mask, so there is no instant at which it could be signalled.
    struct AllBlocked {
        sigset_t before{};
        AllBlocked() {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
        }
        ~AllBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    return std::thread{[run = std::move(body)] {
        started_by_us = true;
        run();
    }};
}

Birthplace::Birthplace() noexcept : pid_{getpid()} {}

bool Birthplace::forked() const noexcept { return getpid() != pid_; }

}  // namespace caslock::detail
