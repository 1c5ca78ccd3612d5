// The liveness files of this user's holders on this host.
//
//     /dev/shm/caslock-UID/clients/RANDOM        the file of one Client
//     /dev/shm/caslock-UID/HASH_OF_NAME/GRANT    a hard link to it, for each hold that may be
//     reclaimed
#pragma once

#include "liveness/locked_file.hpp"

#include <memory>
#include <mutex>
#include <set>
#include <string_view>

namespace caslock::liveness {

/// The file of a living holder, and its links. Thread-safe. Its calls throw `refused`.
///
/// A file that was removed cannot be given a name again, so a stand-in takes its place. The work
/// has inherited only the original, so the stand-in proves nothing while that is locked.
class File : public std::enable_shared_from_this<File> {
public:
    [[nodiscard]] int descriptor() const { return original_.descriptor().get(); }
    void add_processes(pid_t group, std::string_view marker) const;
    /// Lets others reclaim this grant once the holder has died. The result keeps the file locked.
    [[nodiscard]] std::shared_ptr<const void> link(std::string_view name,
                                                   std::string_view grant_id) const;
    /// Puts back what has been removed, as by systemd's RemoveIPC. One system call if nothing has.
    void restore() const;

private:
    [[nodiscard]] const LockedFile& current() const { return stand_in_ ? *stand_in_ : original_; }
    void link_all() const;

    const LockedFile original_;
    mutable std::mutex mutex_;
    mutable std::unique_ptr<const LockedFile> stand_in_;
    mutable std::string processes_lines_;
    mutable std::set<std::string> links_;
};

/// The ids of the grants of this name, in any table, whose holders are proven dead.
std::vector<std::string> dead_grants(std::string_view name);
/// For one of those that has ended.
void remove_link(std::string_view name, std::string_view grant_id);

}  // namespace caslock::liveness
