// What a loop around poll(2) needs.
#pragma once

#include "output/errors.hpp"
#include "supervisor/descriptor.hpp"

#include <sys/eventfd.h>

#include <chrono>

namespace caslock::cli {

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
