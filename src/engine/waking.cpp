#include "engine/waking.hpp"

#include <bit>
#include <utility>

namespace caslock::engine {

using store::WakeUp;

void Waking::own(std::string id) {
    if (!own_.empty()) --context_.wake_up_locks;
    own_ = std::move(id);
    if (!own_.empty()) ++context_.wake_up_locks;
    gone_ = false;
}

bool Waking::begin_wait(const Place& place, Instant end, Instant now) {
    if (in_flight_) return wait_ && place.ahead == ahead_ && wait_->end <= end;
    wait_.reset();
    if (std::exchange(ahead_, place.ahead) != place.ahead) looks_in_vain_ = 0;
    if (place.ahead.empty() || !context_.traits.wakes || end - now < min_wake_up_wait) return false;
    // A wait would block the connection that has the lock of another of our claims.
    if (own_.empty() ? !context_.has_room_for_wake_up() : own_ != place.own) return false;
    if (looks_in_vain_ > 0 && !std::has_single_bit(++looks_in_vain_)) return false;
    own(place.own);
    wait_ = {end, place.is_next};
    return true;
}

void Waking::add_to(store::Write& write, const Plan& plan, Guess guess, Instant now) {
    const auto ends_own = [&](const TaskPtr& task) {
        return task->id == own_ &&
               (task->kind == Task::Kind::release || task->kind == Task::Kind::withdraw);
    };
    if (guess == Guess::turn && woken_at_ > now - brief_try) write.wake_up = WakeUp::woken;
    if (in_flight_) return;
    if (!own_.empty()) {
        if (std::ranges::none_of(plan.tasks, ends_own)) return;
        write.wake_up = WakeUp::give_up;
    } else if (plan.queued.size() == 1 && context_.has_room_for_wake_up()) {
        own(plan.queued.front().waiter->id());
        write.wake_up = WakeUp::take;
    } else if (write.change.edit->name == "acquire" && context_.has_one_name(now) &&
               context_.last_hold > min_hold_to_wake && context_.has_room_for_wake_up()) {
        // With more names, the release would often find that connection in use.
        own(plan.granted.front().waiter->id());
        write.wake_up = WakeUp::take;
    } else {
        return;
    }
    write.wake_up_id = own_;
    writing_ = write.wake_up;
}

void Waking::on_write_reply(bool landed) {
    if (std::exchange(writing_, WakeUp::none) == (landed ? WakeUp::give_up : WakeUp::take)) own({});
}

Action Waking::next() const {
    if (in_flight_ || writing_ != WakeUp::none || own_.empty()) return Action::none;
    if (gone_) return Action::give_up;
    return wait_ ? Action::wait : Action::none;
}

Command Waking::start(Instant now) {
    in_flight_ = true;
    if (gone_) {
        command::GiveUp give_up{own_};
        wait_.reset();
        own({});
        return give_up;
    }
    wait_->began = now;
    return command::Wait{own_, ahead_, std::max(wait_->end - now, min_wake_up_wait)};
}

bool Waking::on_reply(bool failed, Instant now) {
    in_flight_ = false;
    const auto wait = std::exchange(wait_, std::nullopt);
    if (!wait) return false;
    if (!failed && now >= wait->end - clock_margin(max_poll_interval)) {
        looks_in_vain_ = 0;
        return true;
    }
    // The reply does not tell a lock that was given up from one that nobody had.
    const bool blocked = !failed && now - wait->began > 2 * context_.round_trip + min_poll_interval;
    if (blocked) woken_at_ = now;
    suggests_turn_ = wait->is_next && !failed && (blocked || looks_in_vain_ == 0);
    looks_in_vain_ = std::max(looks_in_vain_, 1U);
    return true;
}

}  // namespace caslock::engine
