#pragma once

#include "client/race.hpp"
#include "client/reporter.hpp"
#include "client/retries.hpp"
#include "client/wakeups.hpp"
#include "store/store.hpp"

#include <atomic>

namespace caslock::detail {

using store::Call;
using store::Durability;
using store::is_in_doubt;
using store::Snapshot;

/// The pauses between writes that lose to other writes. A holder's must win, so a newcomer's are
/// far longer.
inline constexpr Backoff holder_contention{100us, 20ms};
inline constexpr Backoff newcomer_contention{2ms, 400ms};

/// The lock table of one Client: the general path over its Store. Thread-safe.
class Table {
public:
    Table(std::string_view url, const ClientOptions& options, Reporter& reporter);

    [[nodiscard]] store::Store& store() const { return *store_; }
    [[nodiscard]] Wakeups& wakeups() { return wakeups_; }
    [[nodiscard]] Duration timeout() const { return timeout_; }
    [[nodiscard]] std::string new_id() const;
    [[nodiscard]] bool is_ours(std::string_view id) const { return rules::client_tag(id) == tag_; }

    /// Throws `table` if the row is damaged.
    void require_whole(const Snapshot& seen) const;

    /// Reads a row in order to write it.
    Snapshot read(std::string_view name, Race& race, Call call);
    /// Writes `next` if a rule has changed it, and wakes the waiter whose turn that starts. Returns
    /// false if the row is no longer as seen, or is locked or reserved.
    bool commit(const Snapshot& seen, const rules::Row& next, Durability durability, Race& race,
                Call call);

    /// Reads, applies `rule(row, now)` and commits: once, or until that works. They return the
    /// reading that it worked on. A missing row is created if the rule changes it.
    using Rule = std::function<void(rules::Row&, Time)>;
    std::optional<Snapshot> try_change(std::string_view name, Durability durability, Race& race,
                                       Call call, const Rule& rule);
    Snapshot change(std::string_view name, Durability durability, Call call, const Rule& rule);

    /// Sleeps after a write that lost. Throws `unavailable` at the deadline.
    void back_off(std::string_view name, Pauses& pauses, Instant deadline) const;
    /// Throws the real cause if a row that writes keep missing is not simply locked.
    void require_no_obstacle(std::string_view name) const;
    [[noreturn]] void fail_locked(std::string_view name) const;

    /// Calls `work(call, in_doubt)` again as Retries allows, and in any case until `patience` ends
    /// or a timeout has passed. `in_doubt` says that an earlier call may have written.
    template <class Work>
    auto retrying(std::string_view name, Work work, Instant patience = {}) {
        Retries retries{{}, timeout_};
        const auto timed_out = now() + timeout_;
        for (bool in_doubt = false;;) {
            try {
                return work(Call{std::min(retries.deadline(), timed_out + retries.brief())},
                            in_doubt);
            } catch (const Error& error) {
                in_doubt = in_doubt || is_in_doubt(error);
                if (!pause_after(error, name, retries, std::min(patience, timed_out))) throw;
            }
        }
    }

    /// Whether retrying() has just given up, for any caller.
    [[nodiscard]] bool gave_up_lately() const { return now() < gave_up_at_.load() + timeout_; }

private:
    bool pause_after(const Error& error, std::string_view name, Retries& retries, Instant patience);

    const std::string tag_;
    const std::string name_;
    const Duration timeout_;
    Reporter& reporter_;
    std::atomic<Instant> gave_up_at_{Instant::min()};
    Wakeups wakeups_;
    const std::unique_ptr<store::Store> store_;
};

}  // namespace caslock::detail
