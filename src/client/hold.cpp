#include "client/hold.hpp"

#include <utility>

namespace caslock::detail {

Hold::Hold(std::shared_ptr<Core> its_core, std::shared_ptr<Owner> its_session, Terms its_terms)
    : core{std::move(its_core)},
      session{std::move(its_session)},
      terms{std::move(its_terms)},
      renewed_at_{terms.granted_at},
      deadline_{lease_deadline(terms.granted_at, terms.lease)} {}

// The clock is read under the mutex, so no renewal can undo a loss that someone has seen.
bool Hold::held_locked() const { return !ended_ && why_lost_.empty() && now() < deadline_; }

std::string Hold::why_lost_locked() const {
    if (ended_ || !why_lost_.empty() || held_locked()) return why_lost_;
    if (!trouble_.empty()) return "its lease ran out, since it could not be renewed: " + trouble_;
    return terms.renew_until < deadline_ ? "its maximum hold passed, and its lease ran out"
                                         : "its lease ran out before it was renewed";
}

bool Hold::held() const {
    const std::scoped_lock lock{mutex_};
    return held_locked();
}

Instant Hold::deadline() const {
    const std::scoped_lock lock{mutex_};
    return deadline_;
}

Instant Hold::renewal_due() const {
    const std::scoped_lock lock{mutex_};
    if (!terms.background || !held_locked()) return never;
    // The cap tells the holder of a long lease of a revocation soon. The rounding makes batches.
    const auto interval = std::min<Duration>(terms.lease / 3, 10s);
    const auto due = renewed_at_ + interval;
    return due > terms.renew_until ? never : due - due.time_since_epoch() % (interval / 10);
}

std::string Hold::why_lost() const {
    const std::scoped_lock lock{mutex_};
    return why_lost_locked();
}

std::stop_token Hold::lost_token() {
    const std::scoped_lock lock{mutex_};
    if (!why_lost_locked().empty()) {
        // Its own source may have callbacks, which must not run here.
        std::stop_source stopped;
        stopped.request_stop();
        return stopped.get_token();
    }
    if (!lost_.stop_possible()) lost_ = {};
    return lost_.get_token();
}

bool Hold::extend(Instant asked_at) {
    const std::scoped_lock lock{mutex_};
    if (!held_locked()) return false;
    renewed_at_ = std::max(renewed_at_, asked_at);
    deadline_ = lease_deadline(renewed_at_, terms.lease);
    trouble_.clear();
    return true;
}

void Hold::note_trouble(std::string trouble) {
    const std::scoped_lock lock{mutex_};
    trouble_ = std::move(trouble);
}

void Hold::lose(std::string why, bool lease_stands) {
    const std::scoped_lock lock{mutex_};
    if (ended_) return;
    why_lost_ = held_locked() ? std::move(why) : why_lost_locked();
    if (!lease_stands) deadline_ = std::min(deadline_, now());
}

void Hold::lose_at_release(std::string why) {
    const std::scoped_lock lock{mutex_};
    if (why_lost_.empty()) why_lost_ = std::move(why);
}

void Hold::owe_keep(Instant until) {
    const std::scoped_lock lock{mutex_};
    keep_until_ = std::max(keep_until_, until);
}

Duration Hold::owed_keep() const {
    const std::scoped_lock lock{mutex_};
    return std::max(keep_until_ - now(), Duration{});
}

bool Hold::take_loss() {
    const std::scoped_lock lock{mutex_};
    why_lost_ = why_lost_locked();
    return !why_lost_.empty() && !std::exchange(announced_, true);
}

std::stop_source Hold::loss_signal() const {
    const std::scoped_lock lock{mutex_};
    return why_lost_.empty() ? std::stop_source{std::nostopstate} : lost_;
}

bool Hold::enter() {
    const std::scoped_lock lock{mutex_};
    return entries_ > 0 && ++entries_ > 0;
}

bool Hold::leave() {
    const std::scoped_lock lock{mutex_};
    return --entries_ == 0;
}

std::size_t Hold::entries() const {
    const std::scoped_lock lock{mutex_};
    return entries_;
}

bool Hold::end() {
    const std::scoped_lock lock{mutex_};
    why_lost_ = why_lost_locked();
    deadline_ = std::min(deadline_, now());
    return !std::exchange(ended_, true);
}

bool Hold::ended() const {
    const std::scoped_lock lock{mutex_};
    return ended_;
}

}  // namespace caslock::detail
