// From all that one client has pending for a name, and what it knows of the row, to the next row.
#pragma once

#include "engine/cached_row.hpp"
#include "engine/context.hpp"
#include "engine/rest.hpp"
#include "engine/task.hpp"

namespace caslock::engine {

/// What will be true once one statement has landed. Nobody is told any of it before then.
struct Plan {
    struct Granted {
        WaiterPtr waiter;
        Token token{};
        bool provisional{};  ///< A second write must extend it.
    };
    struct Queued {
        WaiterPtr waiter;
        Time since;
        Time run;  ///< The arrival of its run's first waiter.
    };

    Instant lease_start{};  ///< For the grants and the renewals.
    std::vector<TaskPtr> tasks{};
    std::vector<HoldPtr> renewed{};
    std::vector<Granted> granted{};

    // The fast path leaves the rest empty.

    std::optional<store::Snapshot> next{};
    store::Durability durability{};
    /// Whether to write even if another client has reserved the row. Only for writes that cannot go
    /// on for ever while newcomers hold back, or that come seldom.
    bool ignores_reservation{};
    bool is_edit{};  ///< See edit_one_claim().

    /// Those of the tasks that change nothing, and so are done whatever becomes of the write.
    std::vector<TaskPtr> needless{};
    std::vector<Queued> queued{};
    std::vector<WaiterPtr> overflow{};
    std::vector<WaiterPtr> backing_off{};
    std::vector<WaiterPtr> busy{};
    std::vector<rules::Grant> taken_over{};
    std::vector<rules::Grant> revoked{};

    /// How many claims are ahead of this client's first waiter; nothing if none waits for a turn.
    std::optional<std::size_t> position{};
    /// If there is one, the claims announce its end.
    std::optional<Rest> rest{};

    /// Visits those whose ids its write puts into the row.
    template <class Visit>
    void for_each_waiter(const Visit& visit) const {
        for (const auto& each : granted) visit(*each.waiter);
        for (const auto& each : queued) visit(*each.waiter);
    }
};

struct Pending {
    const Waiters& waiters;
    std::span<const HoldPtr> holds;
    std::span<const TaskPtr> tasks;
    bool renewal_due;
    bool in_doubt;  ///< An earlier write may still land.
    bool reserved_by_another;
    bool may_rest;
    std::optional<Rest> last_rest;
};

/// The plan needs a write if the version of its next row is not that of the cached row.
Plan make_plan(const Pending& pending, CachedRow& cached, Context& context, Instant now);

}  // namespace caslock::engine
