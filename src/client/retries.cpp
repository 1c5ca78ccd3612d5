#include "client/retries.hpp"

namespace caslock::detail {
namespace {

constexpr int quick_failures = 3;

}  // namespace

std::optional<Duration> Retries::after(const Error& error, Instant patience, bool reached) {
    if (error.kind() != ErrorKind::unavailable) return std::nullopt;
    if (failures_++ == 0) failing_since_ = call_began_;
    const auto time = now();
    if (time < patience) return std::min(pauses_.next(), patience - time);

    const bool quick = time - failing_since_ < brief();
    if (quick ? failures_ >= quick_failures : failures_ > 1 || !reached) return std::nullopt;
    last_chance_ = !quick;
    return std::min<Duration>(pauses_.next(), 100ms);
}

void Retries::succeeded() {
    pauses_.reset();
    failures_ = 0;
    last_chance_ = false;
}

Instant Retries::deadline() {
    call_began_ = now();
    return call_began_ + (last_chance_ ? brief() : timeout_);
}

}  // namespace caslock::detail
