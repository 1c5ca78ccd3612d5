// Who may take a lock next, and what time alone does to a row.
#pragma once

#include "rules/row.hpp"

namespace caslock::rules {

/// How long the head of the queue has to take a lock that is free for it.
inline constexpr Duration turn = std::chrono::milliseconds{1500};
/// How long a waiter's claim lasts. The waiter refreshes it when half of that is left.
inline constexpr Duration waiter_lease = std::chrono::seconds{20};

/// A set of claims that are taken to hold a lock together.
class Company {
public:
    void add(const Claim& claim);
    [[nodiscard]] bool admits(Mode mode, std::size_t limit) const;

private:
    std::size_t count_ = 0;
    std::size_t limit_ = max_shared_holders;
    bool exclusive_ = false;
};

/// Whether a request may be granted, with the first `ahead` waiters counted as holders. So it
/// never takes what an earlier waiter needs.
bool admits(const Row& row, Time now, Mode mode, std::size_t limit, std::size_t ahead);

/// Drops shared holds and waiters that have expired, and heads that missed their turn; but not
/// the waiter `alive`. Every reader comes to the same result, so it needs no write. Returns the
/// shared holds that expired unreleased.
std::vector<Grant> settle(Row& row, Time now, std::string_view alive = {});

/// Ends a change to a settled row: raises the version, and starts the head's turn if it has come.
void seal(Row& row, Time now);

/// The version that seal() will give.
std::int64_t next_version(const Row& row, Time now);

/// The first instant after `now` at which time alone may let a waiter of this settled row on.
Time next_change(const Row& row, Time now);

/// Of a settled row: the youngest holder, or else the head of the queue. Null if there is neither.
const Claim* in_the_way(const Row& row, Time now);

/// How long ago a settled row's lock last changed hands, or came free for the head.
Duration since_hand_off(const Row& row, Time now);

}  // namespace caslock::rules
