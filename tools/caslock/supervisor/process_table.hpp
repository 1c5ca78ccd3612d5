// What /proc tells of a process. The /proc of another pid namespace counts as none.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace caslock::cli {

struct ProcessStat {
    pid_t parent{};
    pid_t group{};
    pid_t session{};
    std::uint64_t started{};
    bool zombie{};
    bool stopped{};
    std::string name{};
};

/// Nothing if it has gone, or is hidden.
std::optional<ProcessStat> stat_of(pid_t pid);

/// Every process, with the inode of its folder. That changes when the pid is used again.
std::map<pid_t, ino_t> list_processes();

bool has_in_environment(pid_t pid, const std::string& text);
/// The file name of its executable. Empty if it has gone, or is another user's.
std::string program_of(pid_t pid);

/// What a descriptor of this process leads to, such as "pipe:[123]". Empty without /proc.
std::string name_of_descriptor(int descriptor);
/// Whether the process has what bears that name open for writing.
bool can_write_to(pid_t pid, const std::string& name);
bool can_read_from(pid_t pid, const std::string& name);

}  // namespace caslock::cli
