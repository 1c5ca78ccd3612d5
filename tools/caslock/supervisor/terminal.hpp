// Hands the controlling terminal to the command's process group. SIGTTOU must be blocked.
#pragma once

#include "supervisor/descriptor.hpp"

#include <sys/types.h>
#include <termios.h>

#include <optional>

namespace caslock::cli {

/// With no controlling terminal, every question is answered false and nothing is done.
class Terminal {
public:
    Terminal();

    [[nodiscard]] bool exists() const { return device_.get() >= 0; }
    /// Whether input comes from the terminal and no pipeline shares it.
    [[nodiscard]] bool is_for_command_alone() const;
    [[nodiscard]] bool belongs_to(pid_t group) const;

    /// Only if this process is in the foreground; returns whether it was.
    bool hand_to(pid_t group);
    /// Only from `group`, or from a group that it made and that is gone; returns whether it did.
    bool take_back(pid_t group);
    /// Undoes the modes that a killed command left behind.
    void restore_modes() const;

private:
    Descriptor device_;
    std::optional<termios> saved_modes_;
};

}  // namespace caslock::cli
