// What the workers were told and what was done to them, on one monotonic clock.
#pragma once

#include <caslock/error.hpp>
#include <caslock/types.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace caslock::faults {

using Instant = LeaseClock::time_point;
inline constexpr Instant never = Instant::max();

/// Text that can live in shared memory. What does not fit is cut.
template <std::size_t Size>
class FixedText {
public:
    FixedText() = default;
    explicit FixedText(std::string_view text) { text.copy(bytes_.data(), Size - 1); }

    [[nodiscard]] std::string_view view() const { return bytes_.data(); }

private:
    std::array<char, Size> bytes_{};
};

using Name = FixedText<32>;

/// One grant. Each instant is read on the side of its call that cannot accuse the library falsely.
struct Hold {
    Name name{};
    std::size_t worker{};
    Mode mode{};
    std::size_t limit{};
    Token token{};  ///< 0 for an SQL session.
    Instant asked{};
    Instant granted{};
    /// The latest that Lock::deadline() said. It binds also after a revocation or a crash.
    Instant deadline{};
    /// Just before the release was sent.
    Instant released{never};
    /// The end of a minimum hold.
    Instant kept_until{};
    Instant last_seen_held{};
    Instant first_seen_lost{never};
    /// When Lock::lost() was last seen not to be stopped.
    Instant last_seen_unwarned{};
    /// Whether the death of its worker ends it, as a release does.
    bool reclaimable{};
    bool sql_session{};

    /// From `granted` to here, no conflicting hold may exist.
    [[nodiscard]] Instant end() const { return std::max(std::min(deadline, released), kept_until); }
};

/// A call that failed, was slow, or found a lock busy that nobody had ever asked for.
struct Call {
    Name name{};
    std::size_t worker{};
    Instant start{};
    Instant end{};
    Duration allowed{forever};
    bool falsely_busy{};
    std::optional<ErrorKind> error{};
    FixedText<200> message{};
};

/// A transaction that raised the shared counter to `value`, and was acknowledged.
struct Commit {
    std::size_t worker{};
    std::int64_t value{};
    Instant at{};
};

enum class FaultKind {
    kill_client,
    pause_client,
    shift_clock,
    cut_connections,
    drop_requests,
    drop_replies,
    delay_requests,
    delay_replies,
    crash_server,
    freeze_server,
    fill_disk,
    fail_over,
};

inline std::string_view to_string(FaultKind kind) {
    constexpr std::array names{"kill client",     "pause client",  "shift clock",
                               "cut connections", "drop requests", "drop replies",
                               "delay requests",  "delay replies", "crash server",
                               "freeze server",   "fill disk",     "fail over"};
    return names.at(static_cast<std::size_t>(kind));
}

struct Fault {
    FaultKind kind{};
    /// None if it hits them all.
    std::optional<std::size_t> worker{};
    Instant start{};
    Instant end{};
};

struct History {
    std::vector<Hold> holds{};
    std::vector<Call> calls{};
    std::vector<Commit> commits{};
    std::vector<Fault> faults{};
    Instant start{};
    /// By then the faults had stopped, and every thread had got over them.
    Instant recovered{never};
};

}  // namespace caslock::faults
