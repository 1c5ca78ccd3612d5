// The processes of a command: its group, and the groups that its descendants made, as timeout(1)
// does. One that has left the session is a daemon, and does not count.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace caslock::cli {

/// Whether this process has a child, dead or alive. The guard does not count.
bool has_children();

/// Made in `run` before it forks, and copied to the guard. Without /proc it knows the first group
/// alone.
class ProcessTree {
public:
    ProcessTree();

    void set_group(pid_t group) { group_ = group; }
    [[nodiscard]] pid_t group() const { return group_; }
    /// The id that the command's environment must carry for its orphans to be found.
    [[nodiscard]] const std::string& run_id() const { return run_id_; }
    /// Once false it stays so, since the number may be reused by an unrelated group. So ask it
    /// often.
    bool group_exists();

    void send_to_group(int signal);
    /// Sends the signals to every group, and returns those besides the first. The command of a
    /// nested `run` gets only KILL, since that `run` passes on the rest.
    std::set<pid_t> send(std::initializer_list<int> signals);
    /// Sends KILL, and again to any group that was made meanwhile.
    void kill_all();
    /// Whether anything but zombies is left. Scans /proc only when the one it last saw has gone.
    [[nodiscard]] bool alive();

private:
    struct Member {
        pid_t pid;
        pid_t group;
        bool zombie;
        bool nested;
    };
    [[nodiscard]] std::vector<Member> members() const;
    [[nodiscard]] bool is_first_group(pid_t group) const { return group == group_ && !group_gone_; }

    std::string run_id_;
    std::uint64_t run_started_;
    pid_t run_{getpid()};
    pid_t callers_group_{getpgrp()};
    pid_t session_{getsid(0)};
    /// Processes and groups from before the exec of `run`, such as the tee of `> >(tee log)`.
    std::set<pid_t> inherited_;
    pid_t group_{};
    bool group_gone_{};
    pid_t last_seen_{};
};

}  // namespace caslock::cli
