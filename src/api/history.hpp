// What the readers of the table of runs share.
#pragma once

#include "api/core.hpp"
#include "store/run_table.hpp"

#include <caslock/admin.hpp>

#include <set>

namespace caslock::detail {

/// Whether the error only means that this user has no table of runs to use. One who has the grant
/// but whose rows are hidden must be told, or an alarm would go quiet.
bool is_out_of_reach(const Error& error);

/// The runs that say they are running, though their hold is over.
struct DeadRuns {
    std::set<std::pair<std::string, Token>> runs{};
    /// Whether one may have recorded its end and let go since `read_at`. Then read the runs again.
    bool just_now{};

    [[nodiscard]] RunOutcome outcome_of(const store::RunRow& run) const;
};
DeadRuns find_dead_runs(Core& core, const std::vector<const store::RunRow*>& runs, Time read_at);

/// Of the names that begin with `prefix`, in order.
std::vector<store::RunSummary> summarise_runs(Core& core, std::string_view prefix);

/// Tells the recorded runs of these holds who has revoked them. It throws nothing.
void note_revoker(Core& core, std::string_view name, std::span<const HoldInfo> holds);

}  // namespace caslock::detail
