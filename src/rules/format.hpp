// The constants of table format 1. Every client of a table must agree on them.
#pragma once

#include <caslock/types.hpp>

#include <string_view>

namespace caslock::rules {

/// Versions, tokens and times stay below this, so that any JSON reader holds them exactly.
inline constexpr std::int64_t number_limit = std::int64_t{1} << 53;

/// The highest version that a write can still raise.
inline constexpr std::int64_t max_version = number_limit - 2;
/// A version that is further ahead of the clock would be given again if its write were lost.
inline constexpr Duration max_version_lead = std::chrono::seconds{1};
/// Two clocks may seem this much further apart than they are.
inline constexpr Duration clock_resolution = std::chrono::milliseconds{10};
/// The longest that a client may ask the others not to write a row.
inline constexpr Duration max_reservation = std::chrono::milliseconds{500};

/// A grant id is its Client's tag, then a part that is new for each acquisition.
inline constexpr std::size_t tag_length = 6;
inline constexpr std::size_t id_length = 15;
/// Ends the id of a detached hold, since its state no longer tells once it is revoked.
inline constexpr char detached_mark = '.';
/// Begins the id of a claim or a grant that a lease routine has made.
inline constexpr char routine_mark = '~';

inline std::string_view client_tag(std::string_view id) { return id.substr(0, tag_length); }

/// The first claim's id starts at this character of `claims`, counted from 1.
inline constexpr std::int64_t head_id_position = 8;
/// SQL takes this for the end of a waiter's claim, so no value in one may hold it.
inline constexpr char claim_end = '}';

/// How long the head of the queue has to take a lock that is free for it.
inline constexpr Duration turn = std::chrono::milliseconds{1500};
/// How long a waiter's claim lasts. The waiter refreshes it when half of that is left.
inline constexpr Duration waiter_lease = std::chrono::seconds{20};
/// The longest queue that an owner who holds other locks may join.
inline constexpr std::size_t max_holders_queue = 4 * max_queue_length;
/// The most waiters that one claim stands for.
inline constexpr std::size_t max_run_length = 100'000;

}  // namespace caslock::rules
