#pragma once

#include "engine/timing.hpp"

#include <utility>

namespace caslock::engine {

/// The writes to one row that have missed it since the last that did not. Either another client
/// wrote first, which is a CAS conflict, or a transaction keeps the row locked.
///
/// A compare-and-swap wins only if nobody else writes during its round trip, so a distant client
/// would lose to near ones for ever. After a few conflicts it reserves the row for a moment, and
/// the others hold back. Safety rests on the version alone.
class Misses {
public:
    /// Counts a write of any kind that found, or expected, the row at `version`.
    void count(std::int64_t version, Instant tried_at) {
        if (total_++ == 0) since_ = tried_at;
        if (std::exchange(version_, version) != version) unchanged_since_ = tried_at;
    }
    void count_conflict(Duration try_took) {
        ++conflicts_;
        edits_ = 0;
        last_try_ = try_took;
    }
    void count_edit() { ++edits_; }

    /// Whether the last miss was at this version too, so that no other write was its cause.
    [[nodiscard]] bool repeats(std::int64_t version) const { return version == version_; }
    [[nodiscard]] int total() const { return total_; }
    [[nodiscard]] Instant since() const { return since_; }
    /// Since when nobody at all has written the row.
    [[nodiscard]] Instant unchanged_since() const { return unchanged_since_; }
    [[nodiscard]] bool may_edit() const { return edits_ < max_edit_misses; }

    /// Not while an edit would do: it needs none, and each one holds up the edits of all others.
    [[nodiscard]] bool wants_reservation(Instant now) const {
        return conflicts_ >= conflicts_before_reservation && edits_ == 0 && !reserved(now);
    }
    [[nodiscard]] bool reserved(Instant at) const { return at < reserved_until_; }
    /// Enough for a read and a write.
    [[nodiscard]] Duration reservation() const {
        return std::min(4 * last_try_ + holder_contention.max / 2, rules::max_reservation);
    }
    void reserve(Instant asked_at) { reserved_until_ = asked_at + reservation(); }

private:
    int total_ = 0;
    int conflicts_ = 0;
    int edits_ = 0;
    std::int64_t version_ = -1;
    Instant since_;
    Instant unchanged_since_;
    Duration last_try_{};
    Instant reserved_until_;
};

}  // namespace caslock::engine
