// How the command fails: its exit codes, and the errors that it throws itself.
#pragma once

#include <caslock/error.hpp>

#include <cerrno>
#include <string>
#include <system_error>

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

[[noreturn]] void throw_usage_error(const std::string& message);

/// Returns the result of a system call, or throws "cannot <what>: <errno>".
template <class Result>
Result checked(Result result, const char* what) {
    if (result >= 0) return result;
    const int cause = errno;
    throw std::system_error{cause, std::generic_category(), std::string{"cannot "} + what};
}

}  // namespace caslock::cli
