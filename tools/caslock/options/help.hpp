// --help, and what to type in place of a mistake.
#pragma once

#include "options/flags.hpp"

namespace caslock::cli {

std::string general_help();
std::string command_help(const Command& command);

std::string unknown_command_message(std::string_view word);
/// `command` is null for a flag that stood before COMMAND.
std::string unknown_flag_message(std::string_view word, const Command* command);

/// For flock(1)'s form that locks a file descriptor.
bool is_descriptor(std::string_view word);
std::string descriptor_message();

}  // namespace caslock::cli
