// Ctrl-C goes from the terminal straight to the command, which may handle it and exit with 0. So a
// process of ours sits in the command's group, and gets the same signals.
#pragma once

#include "supervisor/descriptor.hpp"

#include <sys/types.h>

namespace caslock::cli {

class Witness {
public:
    /// Forks, so there must be no thread yet.
    explicit Witness(pid_t group);
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;
    ~Witness() { finish(); }

    [[nodiscard]] pid_t pid() const { return pid_; }
    /// Ends it. Returns the HUP, INT or QUIT that the terminal has sent, or 0.
    int finish();

    /// For a nested `run`, whose command had the terminal: tells the outer run's witness of such a
    /// signal, and disturbs nobody else in this process's group.
    static void tell_outer();

private:
    Descriptor channel_;
    pid_t pid_{};
};

}  // namespace caslock::cli
