// Recorded runs, for people.
#pragma once

#include <caslock/runs.hpp>

#include <span>

namespace caslock::cli {

enum class RunNames { hidden, shown };

/// A heading, and one line for each run.
void print_runs(std::span<const RunInfo> runs, RunNames names = RunNames::hidden);

}  // namespace caslock::cli
