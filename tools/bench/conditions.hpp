#pragma once

#include "trial.hpp"

namespace bench {

/// The machine, the build, the settings, and each database with its durability, a sentence each.
std::vector<std::string> describe_conditions(const Settings& settings);

}  // namespace bench
