#include "engine/rest.hpp"

#include "rules/queue.hpp"

namespace caslock::engine {
namespace {

// With no pace to go by, a hold is taken to be this many times as old as a place will take.
constexpr int hold_age_per_place = 16;

}  // namespace

// Each look costs the server a new connection, so it rests for much of the time that its turn
// should take to come. At worst it holds a quick queue to `max_rest_per_place`.
std::optional<Rest> next_rest(const store::Snapshot& seen, std::size_t position, Duration waited,
                              const std::optional<Rest>& last, Instant now) {
    const auto hold_age = rules::since_hand_off(seen.row, seen.now);
    const bool slow = last || hold_age > hold_age_to_rest || waited > wait_to_rest;
    if (position < first_resting_position || !slow) return std::nullopt;
    // Release 1.0 would drop a head that looks late, whatever its claim says.
    if (std::ranges::count(seen.row.queue, 0U, &rules::Waiter::run_length) > 0) return std::nullopt;

    const auto places = [](std::size_t count) { return static_cast<Duration::rep>(count); };
    auto per_place = hold_age / hold_age_per_place;
    const bool moving = last && position < last->position_then;
    if (moving) {
        // Only half, or those who rest would set the pace that they measure.
        const auto pace = (now - last->measured_from) / places(last->position_then - position);
        per_place = std::max(per_place, pace / 2);
    }
    per_place = std::clamp(per_place, min_rest_per_place, max_rest_per_place);
    return Rest{now, std::min(per_place * places(position), max_rest),
                moving ? last->measured_from : now, moving ? last->position_then : position};
}

}  // namespace caslock::engine
