#pragma once

#include <sys/types.h>

#include <functional>
#include <thread>

namespace caslock::detail {

/// Starts a thread that takes none of the host program's signals.
std::thread start_thread(std::function<void()> body);
/// Whether start_thread() made the calling thread.
bool is_our_thread();

/// Remembers the process that made an object. In the child of a fork that object's threads are
/// gone and its mutexes may be locked, so it must not be touched.
class Birthplace {
public:
    Birthplace() noexcept;
    [[nodiscard]] bool forked() const noexcept;

private:
    pid_t pid_;
};

}  // namespace caslock::detail
