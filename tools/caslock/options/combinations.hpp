// The flags, checked against each other.
#pragma once

#include "options/flags.hpp"

namespace caslock::cli {

/// `rest` is what followed the operand. Throws `invalid` with what to type.
Arguments finish(const Command& command, RawArguments raw, std::vector<std::string> rest);

}  // namespace caslock::cli
