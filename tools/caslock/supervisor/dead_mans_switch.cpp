#include "supervisor/dead_mans_switch.hpp"

#include <fcntl.h>

#include <csignal>

namespace caslock::cli {

void DeadMansSwitch::aim_at(const ProcessTree::Targets& targets) {
    std::erase_if(pipes_, [&](const auto& entry) {
        if (targets.contains(entry.first)) return false;
        for (const Descriptor& end : entry.second) fcntl(end.get(), F_SETFL, 0);
        return true;
    });
    for (const pid_t target : targets) {
        std::array<int, 2> ends{};
        if (pipes_.contains(target) || pipes_.size() >= max_targets || pipe(ends.data()) != 0) {
            continue;
        }
        pipes_[target] = {Descriptor{ends[0]}, Descriptor{ends[1]}};
        for (const int end : ends) {
            fcntl(end, F_SETOWN, target);
            fcntl(end, F_SETSIG, SIGKILL);
            fcntl(end, F_SETFL, O_ASYNC);
        }
    }
}

}  // namespace caslock::cli
