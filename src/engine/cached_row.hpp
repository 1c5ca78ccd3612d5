#pragma once

#include "engine/timing.hpp"

namespace caslock::engine {

/// What a client last knew of a row and of the database's clock: from a read, or from its own
/// compare-and-swap. The next one can build on it with no read, since a stale cached row only
/// misses.
class CachedRow {
public:
    CachedRow(store::Snapshot seen, Instant sent_at, Instant now)
        : seen_{std::move(seen)},
          verified_at_{sent_at},
          clock_{seen_.now},
          clock_asked_at_{sent_at},
          clock_told_at_{now} {}

    /// The row, with the time of the last advance().
    [[nodiscard]] const store::Snapshot& seen() const { return seen_; }
    /// The row was as seen at some instant after this one.
    [[nodiscard]] Instant verified_at() const { return verified_at_; }
    /// Of its reading of the clock.
    [[nodiscard]] Duration age(Instant now) const { return now - clock_told_at_; }

    /// Moves the time on to one that the database's clock has surely reached, even if that runs 1%
    /// slow. Returns an instant at which it had surely not, even if it runs 1% fast: a lease that
    /// starts at that time is counted from there.
    Instant advance(Instant now) {
        // SQLite's clock counts whole milliseconds.
        const Duration passed =
            std::chrono::floor<std::chrono::milliseconds>(age(now) - age(now) / 100);
        seen_.now = clock_ + passed;
        return clock_asked_at_ + passed - passed / 100;
    }

    /// Takes the row that a compare-and-swap wrote, and the version that it got.
    void written(store::Snapshot next, std::int64_t version, Instant sent_at, Instant now) {
        // A write raises the version to the clock, so a higher one is a new reading of that.
        if (version > next.row.version) {
            clock_ = Time{Duration{version}};
            clock_asked_at_ = sent_at;
            clock_told_at_ = now;
        }
        seen_ = std::move(next);
        seen_.row.version = version;
        used = true;
        verified_at_ = sent_at;
    }

    /// Whether a plan has been made from it. Until then it is as good as a reading can be.
    bool used = false;

private:
    store::Snapshot seen_;
    Instant verified_at_;
    Time clock_;
    Instant clock_asked_at_;
    Instant clock_told_at_;
};

}  // namespace caslock::engine
