// What the command tells its caller: exit codes, output and messages.
#pragma once

#include <caslock/error.hpp>

#include <string>
#include <string_view>

namespace caslock::cli {

namespace exit_code {
inline constexpr int check_unknown = 3;
inline constexpr int usage = 64;
inline constexpr int unavailable = 69;
inline constexpr int system = 71;
inline constexpr int lost = 75;
inline constexpr int deadlock = 76;
inline constexpr int table = 78;
inline constexpr int cannot_run = 126;
inline constexpr int not_found = 127;
inline constexpr int signal_base = 128;

int of(ErrorKind kind);
}  // namespace exit_code

/// Fills the places of closed standard descriptors, or a message would be written into whatever is
/// opened next. They still fail when used, and a command finds them closed.
void reserve_standard_descriptors();

/// Writes to standard output, or throws.
void print(std::string_view text);
void flush_output();

/// One line on standard error, safe for a terminal.
void say(std::string_view message);

/// A lock's name within a message.
std::string in_quotes(std::string_view name);
/// A misplaced argument within a message. It may be a URL with a password, which is left out.
std::string argument_in_quotes(std::string_view argument);

[[noreturn]] void refuse(const std::string& message);

/// Empty if it is not set. The environment changes only in the child that becomes the command.
std::string environment(const char* variable);

}  // namespace caslock::cli
