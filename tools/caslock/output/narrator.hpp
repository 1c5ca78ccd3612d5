// Tells a person what becomes of a request for a lock.
#pragma once

#include <caslock/events.hpp>

#include <mutex>
#include <optional>

namespace caslock::cli {

/// With --verbose it tells everything. Otherwise it speaks only to a terminal, of a long wait and
/// of giving up, so that cron sends no mail about a lock that was merely busy. Thread-safe.
class Narrator {
public:
    explicit Narrator(bool verbose);

    void hear(const Event& event);
    /// Tells of a wait that has begun, unless it has been told.
    void tell_of_wait();
    /// The database's last error since it last answered, or nothing.
    [[nodiscard]] std::string last_error() const;

private:
    bool verbose_;
    bool on_terminal_;
    mutable std::mutex mutex_;
    std::optional<Event> untold_wait_;
    std::string last_error_;
};

}  // namespace caslock::cli
