#include "store/connection/poller.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <utility>

namespace caslock::store {

bool Poller::open() {
    if (epoll_ >= 0) return true;
    epoll_ = epoll_create1(EPOLL_CLOEXEC);
    event_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (epoll_ < 0 || event_ < 0) {
        close();
        return false;
    }
    add(event_);
    return true;
}

void Poller::close() {
    if (epoll_ >= 0) ::close(std::exchange(epoll_, -1));
    if (event_ >= 0) ::close(std::exchange(event_, -1));
}

void Poller::add(int socket) const {
    epoll_event readable{EPOLLIN, {.fd = socket}};
    epoll_ctl(epoll_, EPOLL_CTL_ADD, socket, &readable);
}

void Poller::remove(int socket) const { epoll_ctl(epoll_, EPOLL_CTL_DEL, socket, nullptr); }

void Poller::wait_until(detail::Instant end) const {
    const auto timeout = std::chrono::ceil<std::chrono::duration<int, std::milli>>(
        std::max(end - detail::now(), Duration{}));
    epoll_event ready{};
    eventfd_t count = 0;
    if (epoll_wait(epoll_, &ready, 1, timeout.count()) == 1 && ready.data.fd == event_)
        eventfd_read(event_, &count);
}

void Poller::interrupt() const { eventfd_write(event_, 1); }

}  // namespace caslock::store
