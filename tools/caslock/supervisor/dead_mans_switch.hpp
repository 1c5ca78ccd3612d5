// Makes the kernel kill processes when this one dies, by whatever cause.
#pragma once

#include "supervisor/descriptor.hpp"
#include "supervisor/process_tree.hpp"

#include <array>

namespace caslock::cli {

/// Each target has a pipe, whose ends are set to signal it when the other end closes. The
/// destructor kills too, so that an exception does.
class DeadMansSwitch {
public:
    /// Each takes two descriptors, and a scan must still find some.
    static constexpr std::size_t max_targets = 256;

    /// Replaces the targets. One that has ended meanwhile, or is one too many, is left out.
    void aim_at(const ProcessTree::Targets& targets);

private:
    std::map<pid_t, std::array<Descriptor, 2>> pipes_;
};

}  // namespace caslock::cli
