#pragma once

#include <array>
#include <csignal>
#include <string>

namespace caslock::simulation {

/// While it lives, a crash, a failed assertion or an endless loop prints `text` before it ends the
/// program. There may be one at a time.
class CrashReport {
public:
    explicit CrashReport(std::string text);
    CrashReport(const CrashReport&) = delete;
    ~CrashReport();

private:
    static constexpr std::array signals{SIGSEGV, SIGABRT, SIGFPE, SIGVTALRM};

    const std::string text_;
    std::array<struct sigaction, signals.size()> earlier_{};
};

}  // namespace caslock::simulation
