// Recorded runs, for people.
#pragma once

#include <caslock/runs.hpp>

#include <span>

namespace caslock::cli {

/// A heading, and one line for each run.
void print_runs(std::span<const RunInfo> runs);

}  // namespace caslock::cli
