// From all that one client has pending for a name, and what it knows of the row, to the next row.
#pragma once

#include "engine/cached_row.hpp"
#include "engine/poll_policy.hpp"
#include "engine/task.hpp"

namespace caslock::engine {

/// What will be true once one statement has landed. Nobody is told any of it before then.
struct Plan {
    struct Granted {
        WaiterPtr waiter;
        Token token{};
        bool provisional{};                     ///< A second write must extend it.
        std::shared_ptr<rules::Grant> claim{};  ///< See Hold.

        /// For a grant that an edit has made.
        void set_token(Token version, Duration skew);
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
    store::Durability durability{};
    bool reserves{};  ///< It does nothing but reserve the row.

    // How it was sent.

    const rules::Edit* edit{};
    bool creates{};
    Duration window{};

    // A guess leaves the rest empty.

    std::optional<store::Snapshot> next{};
    bool writes{};  ///< Whether that differs from the cached row.
    bool
        holds_back{};  ///< Whether that write must wait, since another client has reserved the row.
    bool tidies{};     ///< Whether it drops or revokes the claims or holds of others.

    /// Those of the tasks that change nothing, and so are done whatever becomes of the write.
    std::vector<TaskPtr> needless{};
    std::vector<Queued> queued{};
    std::vector<WaiterPtr> overflow{};
    std::vector<WaiterPtr> backing_off{};
    std::vector<WaiterPtr> busy{};
    std::vector<rules::Grant> taken_over{};
    std::vector<rules::Grant> revoked{};

    /// Nothing if no waiter of this client waits for a turn.
    std::optional<Place> place{};
    /// If there is one, the claims announce its end.
    std::optional<Duration> rest{};

    [[nodiscard]] bool is_swap() const { return edit->kind == rules::Edit::Kind::swap; }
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
    bool in_doubt{};  ///< An earlier write may still land.
    bool reserved_by_another{};
    bool must_end_reservation{};  ///< Only a write ends our own early.
    bool may_rest{};
    bool was_resting{};
};

Plan make_plan(const Pending& pending, CachedRow& cached, Context& context, Instant now);

}  // namespace caslock::engine
