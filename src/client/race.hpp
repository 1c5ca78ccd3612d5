#pragma once

#include "store/store.hpp"

namespace caslock::detail {

/// One caller's tries to write one row.
///
/// A write wins only if nobody else writes during its round trip, so a distant client would lose to
/// near ones for ever. After a few losses it reserves the row for a moment, and the others hold
/// back. That is a courtesy: safety rests on the version alone.
class Race {
public:
    /// Whether the next read should follow a reservation.
    [[nodiscard]] bool wants_reservation() const { return losses_ >= patience && !reserved(); }
    [[nodiscard]] bool reserved(Instant at = now()) const { return at < reserved_until_; }
    /// Enough for a read and a write.
    [[nodiscard]] Duration reservation() const {
        return std::min<Duration>(4 * last_try_ + 10ms, store::max_reservation);
    }

    void reserve(Instant asked_at) { reserved_until_ = asked_at + reservation(); }
    void lose(Duration try_took) {
        ++losses_;
        last_try_ = try_took;
    }

    /// Whether to write even if another has reserved the row. Only for writes that cannot go on
    /// for ever while newcomers hold back, or that come seldom.
    bool urgent = false;

    /// The losses before a reservation.
    static constexpr int patience = 3;

private:
    int losses_ = 0;
    Duration last_try_{};
    Instant reserved_until_;
};

}  // namespace caslock::detail
