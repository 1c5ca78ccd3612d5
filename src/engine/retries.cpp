#include "engine/retries.hpp"

#include <utility>

namespace caslock::engine {

std::optional<Duration> Retries::after(const Failure& failure, Try failed,
                                       const RetryPolicy& policy) {
    since_ = since(failed);
    failures_ = std::exchange(streak_, failed.streak) == failed.streak ? failures_ + 1 : 1;
    if (failure.kind != ErrorKind::unavailable) return std::nullopt;

    const auto step = backoff_step(policy.backoff, failures_);
    if (failed.ended < policy.patience) return std::min(step, policy.patience - failed.ended);
    const bool quick = failed.ended - since_ < policy.brief;
    if (quick ? failures_ >= max_quick_failures : failures_ > 1 || !policy.last_try) {
        return std::nullopt;
    }
    return std::min(step, pause_before_last_try);
}

}  // namespace caslock::engine
