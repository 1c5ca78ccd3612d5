// Owners of file descriptors.
#pragma once

#include "output/errors.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <chrono>
#include <utility>

namespace caslock::cli {

/// Owns a file descriptor; -1 for none, which poll() skips.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_{number} {}
    Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() { close(); }

    [[nodiscard]] int get() const { return number_; }
    void close() {
        if (number_ >= 0) ::close(std::exchange(number_, -1));
    }

private:
    int number_{-1};
};

/// Lets any thread end another's poll().
class EventFd {
public:
    [[nodiscard]] int descriptor() const { return event_.get(); }
    void notify() const { eventfd_write(event_.get(), 1); }
    void clear() const {
        eventfd_t count{};
        eventfd_read(event_.get(), &count);
    }

private:
    Descriptor event_{checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an eventfd")};
};

/// For poll(2), which counts milliseconds. It rounds up, so that a loop does not spin.
inline int poll_timeout(std::chrono::nanoseconds time) {
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(time).count());
}

}  // namespace caslock::cli
