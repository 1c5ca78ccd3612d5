#pragma once

#include <caslock/error.hpp>

#include <poll.h>
#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace caslock::python {

/// Names the Python callback that a message is for. 0 names none.
using Ticket = std::int64_t;

/// Carries messages from the library's threads to a Python thread, which waits for them.
/// Thread-safe. It is never destroyed, since those threads may outlive the interpreter.
class Mailbox {
public:
    using Messages = std::vector<std::pair<Ticket, std::string>>;

    static Mailbox& make() { return *new Mailbox; }

    /// Text is dropped beyond a backlog. A ticket alone never is.
    void post(Ticket ticket, std::string_view text = {}) {
        const std::scoped_lock lock{mutex_};
        if (!text.empty() && messages_.size() >= max_backlog) return;
        if (messages_.empty()) eventfd_write(descriptor_, 1);
        messages_.emplace_back(ticket, text);
    }

    Messages take() {
        const std::scoped_lock lock{mutex_};
        eventfd_t ignored = 0;
        eventfd_read(descriptor_, &ignored);
        ++takes_;
        return std::exchange(messages_, {});
    }

    /// Returns when there are messages, or after a signal.
    void wait() const {
        pollfd readable{descriptor_, POLLIN, 0};
        poll(&readable, 1, -1);
    }

    /// It is readable while there are messages.
    [[nodiscard]] int descriptor() const { return descriptor_; }
    /// Stands still while Python's thread cannot run.
    [[nodiscard]] std::uint64_t takes() const { return takes_; }

private:
    static constexpr std::size_t max_backlog = 65'536;

    Mailbox() : descriptor_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
        if (descriptor_ >= 0) return;
        throw Error{ErrorKind::unavailable, "cannot open a descriptor (" +
                                                std::generic_category().message(errno) +
                                                "): raise the limit on open files (ulimit -n)"};
    }

    const int descriptor_;
    std::mutex mutex_;
    Messages messages_;
    std::atomic<std::uint64_t> takes_ = 0;
};

}  // namespace caslock::python
