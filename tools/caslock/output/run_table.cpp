#include "output/run_table.hpp"

#include "output/aligned_lines.hpp"

#include <caslock/text.hpp>

namespace caslock::cli {

void print_runs(std::span<const RunInfo> runs) {
    AlignedLines lines;
    lines.add({"STARTED", "OUTCOME", "EXIT", "DURATION", "HOST", "TOKEN"});
    for (const RunInfo& run : runs) {
        lines.add({format_time(run.started_at), std::string{to_string(run.outcome)},
                   run.exit_code ? std::to_string(*run.exit_code) : "-",
                   run.duration ? format_duration(*run.duration) : "-", printable(run.host),
                   std::to_string(run.token)});
    }
    lines.flush();
}

}  // namespace caslock::cli
