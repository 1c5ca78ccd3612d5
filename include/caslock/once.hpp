// A job that succeeds once in each period, on whichever host.
//
//     const auto nightly = caslock::Period::parse("1d", "Europe/Berlin", "03:30");
//     if (auto once = caslock::try_acquire_once(client, {"report"}, nightly, {.wait = 1h})) {
//         make_report(once.locks().front().lost());
//         once.succeed();
//     }
//
// The job runs under the ordinary lock of its name. That a period is done is kept in a second row
// of the lock table, the job's mark. So a plain acquire of the name is a rerun: it never overlaps
// with the job, and counts for no period. A third row, the job's entry, keeps its period and how it
// last went: see <caslock/jobs.hpp>.
#pragma once

#include <caslock/caslock.hpp>
#include <caslock/period.hpp>

namespace caslock {

/// A job's name and this are the name of its mark, whose status is a minimum hold until the
/// period ends. Revoking that makes the job due again.
inline constexpr std::string_view once_suffix = ":once-per";

enum class Retry {
    allowed,    ///< After a failure or a crash, the next caller runs the job.
    forbidden,  ///< The period is marked before the job starts, so it starts at most once.
};

enum class OnceState {
    granted,  ///< The job is due, and the caller has its locks.
    done,     ///< It has succeeded in this period, or with Retry::forbidden has started.
    busy,     ///< It is not done, and another owner has one of the locks.
    skipped,  ///< It is not done, and its period began too long ago for a start.
};

/// The answer of try_acquire_once(). It releases its locks when it is destroyed, and without
/// succeed() that is a failure.
class CASLOCK_API Once {
public:
    Once(Once&& other) noexcept;
    Once& operator=(Once&& other) noexcept;
    ~Once();

    [[nodiscard]] OnceState state() const noexcept { return state_; }
    explicit operator bool() const noexcept { return state_ == OnceState::granted; }
    /// If granted, the period that the job counts for, whenever it ends. Otherwise that of the
    /// request.
    [[nodiscard]] Interval period() const noexcept { return period_; }
    /// In the order of the names; none unless granted. They may be moved away.
    [[nodiscard]] std::vector<Lock>& locks() noexcept { return locks_; }

    /// Marks the period as done. Call it before the locks are released. It tries for
    /// ClientOptions::timeout, and then throws `unavailable`: call it again, or the job may run
    /// again. Throws `invalid` unless granted. Throws `lost` if a lock was lost before the first
    /// call, since the job may have stopped early for that reason. With Retry::forbidden it throws
    /// neither, and only tells the job's entry.
    void succeed();
    /// The same, for a job that a loss does not interrupt. It never throws `lost`.
    void succeed_despite_loss();

private:
    struct Job;
    friend CASLOCK_API Once try_acquire_once(Client&, const std::vector<std::string>&,
                                             const Period&, const AcquireOptions&, Retry, Duration);
    CASLOCK_PRIVATE Once(OnceState state, Interval period);

    OnceState state_;
    Interval period_;
    std::vector<Lock> locks_;
    std::unique_ptr<Job> job_;
};

/// Like try_acquire_all, unless the job is done. The first name is the job's, and must leave room
/// for `once_suffix`. Periods go by the database's clock, and the job counts for that of its grant.
///
/// A caller that waits is answered `done` when its turn comes, if the period in which it asked is
/// done by then, even if that period is over. Throws `invalid` for a shared lock or a minimum hold.
/// Throws `refused` if the mark is more than a period ahead of the database's clock.
/// With Retry::forbidden, an `unavailable` may leave the period marked though the job never ran.
///
/// The answer is `skipped` if the job would start more than `start_within` after its period began.
[[nodiscard]] CASLOCK_API Once try_acquire_once(Client& client,
                                                const std::vector<std::string>& names,
                                                const Period& period,
                                                const AcquireOptions& options = {},
                                                Retry retry = Retry::allowed,
                                                Duration start_within = forever);

/// Tells the entry of the job that a rerun under this lock has succeeded, so that the job is no
/// longer late. It marks no period. Throws `lost` unless the lock is held.
CASLOCK_API void note_rerun_success(const Lock& lock);

}  // namespace caslock
