// When a client that waits looks at the row again.
#pragma once

#include "engine/context.hpp"

namespace caslock::engine {

/// Where a client stands in a queue.
struct Place {
    std::size_t position{};  ///< How many claims are ahead of its first.
    Duration hold_age{};     ///< Since the lock last changed hands.
    bool behind_own{};       ///< Only its own holds are in the way, and it hears when they end.
    std::string own{};       ///< The id of that first claim.
    /// Another client's claim that must leave the row before ours is granted; or empty.
    std::string ahead{};
    bool is_next{};  ///< Whether ours is then the head of the queue.
};

/// Far back in a slow queue a client *rests*: it looks seldom, and keeps no connection in between.
/// Returns for how long, before its jitter; nothing if it should look often.
std::optional<Duration> rest_for(const Place& place, Duration waited, bool was_resting);

/// A client waits for a part of the time that its turn should take to come. So a hand-off costs a
/// few reads however long the queue is, and a long wait costs a few a second.
class PollPolicy {
public:
    explicit PollPolicy(Context& context) : context_{context} {}

    /// After a look. The next comes by `latest`, and sooner if the client has a `place`.
    void schedule(const std::optional<Place>& place, Instant latest, Instant now);
    void rest_until(Instant end);
    /// Also if a look is in flight, since that may have come too early.
    void look_now(Instant now);
    /// Keeps a look that was due earlier.
    void look_by(Instant latest) { next_look_ = std::min(next_look_, latest); }
    void on_look_sent() { hurried_ = false; }
    /// Nobody waits any more. Watchers still need their looks.
    void stop(bool watched);

    [[nodiscard]] Instant next_look() const { return next_look_; }
    [[nodiscard]] bool resting() const { return resting_; }

private:
    [[nodiscard]] Duration interval(const Place& place, Instant now);

    Context& context_;
    Instant next_look_ = never;
    bool hurried_ = false;
    bool resting_ = false;

    // The pace of the queue.
    Duration per_place_ = 2ms;
    Duration::rep position_ = 0;
    Instant moved_at_;
};

}  // namespace caslock::engine
