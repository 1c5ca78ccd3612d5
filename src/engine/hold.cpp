#include "engine/hold.hpp"

#include <utility>

namespace caslock::engine {

Hold::Hold(Grant granted)
    : grant{std::move(granted)},
      renewed_at_{grant.granted_at},
      deadline_{lease_deadline(grant.granted_at, grant.lease)} {}

// It records an expiry, so that no renewal can undo a loss that someone has seen.
bool Hold::check_held(Instant now) {
    if (ended_ || lost_) return false;
    if (now < deadline_ - grant.grace) return true;
    lost_ = true;
    const std::string ending = grant.grace > 0s ? "its lease is running out" : "its lease ran out";
    if (!cause_.empty()) {
        cause_ = ending + ", since it could not be renewed: " + cause_;
    } else if (grant.renew_until < deadline_ - grant.grace) {
        cause_ = "its maximum hold passed, and " + ending;
    } else {
        cause_ = ending + ", since it was not renewed in time";
        // No error comes from a statement that is under way, or that skips a locked row.
        if (grant.renewal == Renewal::background) {
            cause_ += " (the database or this process is slow, or a transaction locks the row)";
        }
    }
    return false;
}

bool Hold::held(Instant now) {
    const std::scoped_lock lock{mutex_};
    return check_held(now);
}

Instant Hold::deadline() const {
    const std::scoped_lock lock{mutex_};
    return deadline_;
}

Instant Hold::renewal_due(Instant now) {
    const std::scoped_lock lock{mutex_};
    if (grant.renewal != Renewal::background || !check_held(now)) return never;
    const auto interval = renewal_interval(grant.lease);
    const auto due = renewed_at_ + interval;
    // The rounding makes batches.
    return due > grant.renew_until ? never : due - due.time_since_epoch() % (interval / 10);
}

std::string Hold::why_lost(Instant now) {
    const std::scoped_lock lock{mutex_};
    check_held(now);
    return lost_ ? cause_ : "";
}

std::stop_token Hold::lost_token(Instant now) {
    const std::scoped_lock lock{mutex_};
    check_held(now);
    if (lost_) {
        // Its own source may have callbacks, which must not run here.
        std::stop_source stopped;
        stopped.request_stop();
        return stopped.get_token();
    }
    if (!lost_signal_.stop_possible()) lost_signal_ = {};
    return lost_signal_.get_token();
}

bool Hold::extend(Instant asked_at, Instant now) {
    const std::scoped_lock lock{mutex_};
    if (!check_held(now)) return false;
    renewed_at_ = std::max(renewed_at_, asked_at);
    deadline_ = lease_deadline(renewed_at_, grant.lease);
    cause_.clear();
    return true;
}

void Hold::note_failed_renewal(std::string cause) {
    const std::scoped_lock lock{mutex_};
    if (!lost_) cause_ = std::move(cause);
}

void Hold::lose(std::string why, Lease lease, Instant now) {
    const std::scoped_lock lock{mutex_};
    check_held(now);
    if (!std::exchange(lost_, true)) cause_ = std::move(why);
    if (lease == Lease::over) deadline_ = std::min(deadline_, now);
}

bool Hold::take_loss(Instant now) {
    const std::scoped_lock lock{mutex_};
    check_held(now);
    return lost_ && !std::exchange(reported_, true);
}

std::stop_source Hold::loss_signal() const {
    const std::scoped_lock lock{mutex_};
    return lost_ ? lost_signal_ : std::stop_source{std::nostopstate};
}

bool Hold::end(Instant now) {
    const std::scoped_lock lock{mutex_};
    check_held(now);
    deadline_ = std::min(deadline_, now);
    return !std::exchange(ended_, true);
}

}  // namespace caslock::engine
