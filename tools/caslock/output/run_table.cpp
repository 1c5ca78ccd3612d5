#include "output/run_table.hpp"

#include "output/aligned_lines.hpp"

#include <caslock/text.hpp>

namespace caslock::cli {

void print_runs(std::span<const RunInfo> runs, RunNames names) {
    AlignedLines lines;
    const auto add = [&](std::vector<std::string> cells) {
        if (names == RunNames::hidden) cells.erase(cells.begin());
        lines.add(std::move(cells));
    };
    add({"NAME", "STARTED", "OUTCOME", "EXIT", "DURATION", "HOST", "TOKEN", "REASON"});
    for (const RunInfo& run : runs) {
        std::string reason = run.reason;
        if (!run.revoked_by.empty()) {
            reason +=
                reason.empty() ? "revoked by " + run.revoked_by : " (by " + run.revoked_by + ')';
        }
        add({printable(run.name), format_time(run.started_at), std::string{to_string(run.outcome)},
             run.exit_code ? std::to_string(*run.exit_code) : "-",
             run.duration ? format_duration(*run.duration) : "-", printable(run.host),
             std::to_string(run.token), printable(reason)});
    }
    lines.flush();
}

}  // namespace caslock::cli
