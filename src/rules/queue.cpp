#include "rules/queue.hpp"

#include <algorithm>

namespace caslock::rules {
namespace {

std::size_t effective(std::size_t limit) { return limit == 0 ? max_shared_holders : limit; }

void set_turn(Row& row, Time now, Time start) {
    if (row.queue.empty()) return;
    auto& head = row.queue.front();
    if (!admits(row, now, head.mode, head.limit, 0)) {
        head.turn_ends = {};
    } else if (head.turn_ends == Time{}) {
        head.turn_ends = start + turn;
    }
}

}  // namespace

void HolderSet::add(const Claim& claim) {
    ++count_;
    limit_ = std::min(limit_, effective(claim.limit));
    exclusive_ = exclusive_ || claim.mode == Mode::exclusive;
}

bool HolderSet::admits(Mode mode, std::size_t limit) const {
    if (mode == Mode::exclusive) return count_ == 0;
    return !exclusive_ && count_ < std::min(limit_, effective(limit));
}

bool admits(const Row& row, Time now, Mode mode, std::size_t limit, std::size_t ahead) {
    HolderSet holder_set;
    for (const auto* grant : grants(row)) {
        if (grant->active(now)) holder_set.add(*grant);
    }
    for (std::size_t i = 0; i < ahead; ++i) holder_set.add(row.queue[i]);
    return holder_set.admits(mode, limit);
}

std::vector<Grant> drop_expired(Row& row, Time now, std::string_view alive) {
    // A turn that no write has started began with the last thing that could have brought it.
    Time last_event = std::max(row.modified, std::min(row.exclusive.expires_at, now));
    const auto expired = [&](const Claim& claim) {
        if (claim.active(now)) return false;
        last_event = std::max(last_event, claim.expires_at);
        return true;
    };

    std::vector<Grant> lapsed;
    for (const auto& grant : row.shared) {
        if (!grant.active(now) && grant.open()) lapsed.push_back(grant);
    }
    std::erase_if(row.shared, expired);
    std::erase_if(row.queue, [&](const Waiter& w) { return w.id != alive && expired(w); });

    for (set_turn(row, now, last_event); !row.queue.empty(); set_turn(row, now, last_event)) {
        const auto& head = row.queue.front();
        if (head.turn_ends == Time{} || head.turn_ends > now || head.id == alive) break;
        last_event = std::max(last_event, head.turn_ends);
        // Its process is dead or stopped, and would cost a turn for each of its other waiters.
        const std::string tag{client_tag(head.id)};
        if (tag == client_tag(alive)) {
            row.queue.erase(row.queue.begin());
        } else {
            std::erase_if(row.queue, [&](const Waiter& w) { return client_tag(w.id) == tag; });
        }
    }
    return lapsed;
}

std::int64_t next_version(const Row& row, Time now) {
    return std::max(row.version + 1, now.time_since_epoch().count());
}

void bump_version(Row& row, Time now) {
    row.version = next_version(row, now);
    row.modified = now;
    std::erase_if(row.shared, [&](const Grant& grant) { return !grant.active(now); });
    set_turn(row, now, now);
}

Time next_change(const Row& row, Time now) {
    Time first = Time::max();
    const auto consider = [&](Time time) {
        if (time > now) first = std::min(first, time);
    };
    for (const auto* grant : grants(row)) consider(grant->expires_at);
    if (!row.queue.empty()) consider(row.queue.front().turn_ends);
    return first;
}

const Claim* find_blocker(const Row& row, Time now) {
    if (row.exclusive.active(now)) return &row.exclusive;
    if (!row.shared.empty()) return &row.shared.back();
    return row.queue.empty() ? nullptr : &row.queue.front();
}

Duration since_hand_off(const Row& row, Time now) {
    if (!row.queue.empty() && row.queue.front().turn_ends != Time{}) {
        return now - (row.queue.front().turn_ends - turn);
    }
    const auto* holder = find_blocker(row, now);
    return holder != nullptr ? now - holder->since : Duration{};
}

}  // namespace caslock::rules
