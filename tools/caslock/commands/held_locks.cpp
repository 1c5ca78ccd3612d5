#include "commands/held_locks.hpp"

#include "output/console.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace caslock::cli {

void HeldLocks::take(std::optional<std::vector<Lock>> granted) {
    if (granted) locks_ = std::move(*granted);
    granted_at_ = LeaseClock::now();
}

void HeldLocks::notify_of_loss(const EventFd& event) {
    for (const Lock& lock : locks_)
        on_loss_.emplace_back(lock.lost(), [&event] { event.notify(); });
}

LeaseClock::time_point HeldLocks::deadline() const {
    auto earliest = LeaseClock::time_point::max();
    for (const Lock& lock : locks_) earliest = std::min(earliest, lock.deadline());
    return earliest;
}

const Lock* HeldLocks::lost() const {
    const auto lost = std::find_if_not(locks_.begin(), locks_.end(), std::mem_fn(&Lock::held));
    return lost == locks_.end() ? nullptr : &*lost;
}

std::string HeldLocks::why_lost(const std::string& last_error, Duration max_hold) const {
    if (const Lock* lock = lost()) {
        return fmt::format("lost {}: {}", in_quotes(lock->name()), lock->why_lost());
    }
    const std::string name = in_quotes(locks_.front().name());
    if (last_error.empty() && LeaseClock::now() - granted_at_ >= max_hold) {
        return fmt::format("{} has reached its --max-hold", name);
    }
    return fmt::format("the lease of {} was not renewed in time{}", name,
                       last_error.empty() ? "" : " (" + last_error + ")");
}

std::vector<Token> HeldLocks::tokens() const {
    std::vector<Token> tokens(locks_.size());
    std::ranges::transform(locks_, tokens.begin(), &Lock::token);
    return tokens;
}

std::string HeldLocks::fence_sql() const {
    try {
        return locks_.front().fence_sql();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::invalid) throw;
        return "";
    }
}

}  // namespace caslock::cli
