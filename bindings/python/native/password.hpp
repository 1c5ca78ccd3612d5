#pragma once

#include "mailbox.hpp"

#include <caslock/types.hpp>

#include <condition_variable>
#include <optional>
#include <stdexcept>

namespace caslock::python {

/// Asks Python for the password at each connect. A renewal may be waiting for that connect, so the
/// last password serves while Python cannot answer. Thread-safe.
class Password {
public:
    Password(Mailbox& mailbox, Ticket ticket, Duration timeout)
        : mailbox_{mailbox}, ticket_{ticket}, timeout_{timeout} {}

    std::string get() {
        std::unique_lock lock{mutex_};
        const auto start = Clock::now();
        // Connects share a call, unless it hangs.
        if (!asked_at_ || start - *asked_at_ > timeout_) {
            asked_at_ = start;
            mailbox_.post(ticket_);
        }
        const auto end = start + (last_ ? timeout_ / 2 : timeout_);
        const auto answered = [this, before = answers_] { return answers_ != before; };
        while (Clock::now() < end) {
            // An empty message tells a slow callback from a GIL that is not to be had.
            const auto takes = mailbox_.takes();
            mailbox_.post(0);
            if (changed_.wait_until(lock, std::min(end, Clock::now() + gil_patience), answered)) {
                if (!failure_.empty()) throw std::runtime_error{failure_};
                break;
            }
            if (last_ && mailbox_.takes() == takes) break;
        }
        if (!last_) throw std::runtime_error{"it did not return within the client's timeout"};
        return *last_;
    }

    /// With a `failure`, there is no password.
    void answer(std::string password, std::string failure) {
        const std::scoped_lock lock{mutex_};
        failure_ = std::move(failure);
        if (failure_.empty()) last_ = std::move(password);
        asked_at_.reset();
        ++answers_;
        changed_.notify_all();
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::chrono::milliseconds gil_patience{200};

    Mailbox& mailbox_;
    const Ticket ticket_;
    const Duration timeout_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::optional<Clock::time_point> asked_at_;
    std::uint64_t answers_ = 0;
    std::optional<std::string> last_;
    std::string failure_;
};

}  // namespace caslock::python
