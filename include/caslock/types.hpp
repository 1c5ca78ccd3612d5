#pragma once

#include <caslock/export.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace caslock {

using Duration = std::chrono::microseconds;

/// A wait without limit.
inline constexpr Duration forever = Duration::max();

/// An instant by the database's clock.
using Time = std::chrono::sys_time<Duration>;

/// The clock that a holder counts its lease on. It is monotonic, runs through suspend, and is the
/// same in every process of one host.
struct CASLOCK_API LeaseClock {
    using duration = Duration;
    using rep = duration::rep;
    using period = duration::period;
    using time_point = std::chrono::time_point<LeaseClock>;
    static constexpr bool is_steady = true;
    static time_point now() noexcept;
};

/// A fencing token. The tokens of one name rise strictly from grant to grant, and stay below 2^53.
using Token = std::int64_t;

/// The random part of an owner, which reads "host:pid:id". Positive, and below 2^53.
using OwnerId = std::int64_t;

enum class Mode {
    exclusive,  ///< One holder.
    shared,     ///< Many holders, or with a limit a semaphore. Excludes an exclusive holder.
};

/// A name is 1 to this many bytes of UTF-8 without NUL, compared byte for byte.
inline constexpr std::size_t max_name_bytes = 1024;
/// A note or a reason is at most this many bytes of UTF-8 without NUL.
inline constexpr std::size_t max_note_bytes = 1024;
/// A queue has this many places, and waiters of one Client that come in a row share one. The others
/// wait outside it, in order only within their Client. An owner that holds other locks may join a
/// queue four times as long, so that its deadlocks are seen.
inline constexpr std::size_t max_queue_length = 256;
/// Shared holders of one name beyond this many wait.
inline constexpr std::size_t max_shared_holders = 1024;
inline constexpr Duration min_lease = std::chrono::seconds{1};
/// The longest lease, hold, retention or age. A longer wait is a wait without limit.
inline constexpr Duration max_duration = std::chrono::days{3650};
/// Longer than any statement may run, so that a purge cannot lower a token.
inline constexpr Duration min_retention = std::chrono::minutes{1};
inline constexpr Duration max_timeout = std::chrono::seconds{30};
inline constexpr Duration default_clock_skew = std::chrono::seconds{1};

/// The library's release, such as "1.0.0".
CASLOCK_API std::string_view version() noexcept;

}  // namespace caslock
