// Every time and count that tunes the engine. Those that all clients share are in rules/format.hpp.
#pragma once

#include "base/clock.hpp"
#include "store/lock_store.hpp"

#include <caslock/options.hpp>

namespace caslock::engine {

using namespace std::chrono_literals;
using detail::Instant;
using detail::never;

// Leases

/// Allows for clocks that differ in rate, and for one that counts whole milliseconds.
constexpr Duration clock_margin(Duration span) { return span / 100 + 10ms; }
/// The end of a lease that was asked for at `asked_at`, less that margin.
constexpr Instant lease_deadline(Instant asked_at, Duration lease) {
    return asked_at + lease - clock_margin(lease);
}
/// An outage may begin just before a renewal, and a leader stops a quarter of the lease early.
/// An eighth leaves it over half of the lease. The cap is how soon a revocation is heard of.
constexpr Duration renewal_interval(Duration lease) { return std::min<Duration>(lease / 8, 10s); }
/// A statement that hangs must leave a holder time for another on a new connection.
constexpr Duration statement_limit_for(Duration lease) { return lease * 2 / 5; }
constexpr Backoff renewal_backoff(Duration lease) {
    return {1ms, std::min(lease / 20, Backoff{}.max)};
}
/// With less of its lease left, a renewal ignores the reservations of others.
inline constexpr Duration lease_nearly_over = 4 * rules::max_reservation;
/// The most that the first of a detached hold's two writes grants.
inline constexpr Duration provisional_lease = 30s;
/// A request fails after this many grants that came with less than half of their lease left.
inline constexpr int max_late_grants = 3;

// Failures

/// The time for a last try, and for what is only worth a moment.
inline constexpr Duration brief_try = 1s;
/// So many failures within `brief_try` are more than a stale connection.
inline constexpr int max_quick_failures = 3;
inline constexpr Duration pause_before_last_try = 100ms;
/// How long a caller that has cancelled, or destroyed a Lock, waits for the database to hear of it.
constexpr Duration letting_go_time(Duration timeout) { return timeout / 20; }

// Writes that miss

/// The pauses between writes that miss. A holder's must win, so a newcomer's are far longer.
inline constexpr Backoff holder_contention{100us, 20ms};
inline constexpr Backoff newcomer_contention{2ms, 400ms};
inline constexpr int conflicts_before_reservation = 3;
/// Edits of one claim that may miss before a compare-and-swap is tried.
inline constexpr int max_edit_misses = 8;
/// How long an expired hold's row must stay locked to count as fenced, and so as busy.
inline constexpr Duration fence_time = 1s;
/// How long a compare-and-swap may build on one reading of the database's clock.
inline constexpr Duration max_cached_age = 2s;

// Waiting

/// So many waiters of one client and name get a claim each. Later ones extend a run.
inline constexpr std::size_t single_claims = 8;
/// From a release until the next waiter has taken its turn, on a near server.
inline constexpr Duration hand_off_time = 600us;
inline constexpr Duration min_poll_interval = 500us;
inline constexpr Duration max_poll_interval = 450ms;
/// A shorter wait on a wake-up lock is not worth its statement. It ends this long before a caller's
/// last try, so that the two need only one connection.
inline constexpr Duration min_wake_up_wait = 20ms;
/// A client whose holds are shorter takes no wake-up lock until it queues. A waiter's next look
/// comes as soon, and the lock would add a fifth to a cycle on SQLite.
inline constexpr Duration min_hold_to_wake = 1ms;
/// A head that waits for an SQL session starts its turn anew when less than this is left.
inline constexpr Duration turn_to_keep = 1s;
inline constexpr Duration watch_interval = 250ms;

// Resting: see poll_policy.hpp

inline constexpr std::size_t first_resting_position = 10;
inline constexpr Duration hold_age_to_rest = 1s;
inline constexpr Duration wait_to_rest = 5s;
inline constexpr Duration min_rest_per_place = 60ms;
inline constexpr Duration max_rest_per_place = 200ms;
/// If all who are ahead of one of the first places give up, the lock is idle for no longer than
/// this.
inline constexpr std::size_t near_places = 128;
inline constexpr Duration max_near_rest = 2500ms;
inline constexpr Duration max_rest = 20s;
/// A claim announces its next look this much late, since that needs a new connection.
inline constexpr Duration reconnect_time = 1s;

// Deadlocks

inline constexpr Duration min_deadlock_interval = 50ms;
inline constexpr Duration max_deadlock_interval = 2s;
/// A wait that has ended gets this long to leave its row, before it counts as part of a cycle.
inline constexpr Duration deadlock_confirmation = 150ms;

static_assert(statement_limit_for(min_lease / 2) + renewal_interval(min_lease) <
                  min_lease / 2 - clock_margin(min_lease),
              "a renewal must have a second try, also with the longest grace");
static_assert(2 * max_poll_interval < rules::turn, "a live waiter must never miss its turn");
static_assert(2 * max_poll_interval < turn_to_keep && turn_to_keep < rules::turn);
static_assert(min_rest_per_place < max_rest_per_place);
static_assert(max_poll_interval < max_cached_age, "a hand-off must find a cached row to build on");
static_assert(4 * holder_contention.max < deadlock_confirmation);
static_assert(holder_contention.max < newcomer_contention.max);

}  // namespace caslock::engine
