// Standard output and standard error.
#pragma once

#include <string>
#include <string_view>

namespace caslock::cli {

/// Fills the places of closed standard descriptors, or a message would be written into whatever is
/// opened next. They still fail when used, and a command finds them closed.
void reserve_standard_descriptors();

/// Writes to standard output, or throws.
void print(std::string_view text);
void flush_output();

/// One line on standard error, safe for a terminal.
void print_error(std::string_view message);

/// A lock's name within a message.
std::string in_quotes(std::string_view name);
/// A misplaced argument within a message. It may be a URL with a password, which is left out.
std::string argument_in_quotes(std::string_view argument);

}  // namespace caslock::cli
