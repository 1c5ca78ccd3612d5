// The liveness files of this user's holders on this host.
//
//     /dev/shm/caslock-UID/clients/RANDOM        the file of one Client
//     /dev/shm/caslock-UID/HASH_OF_NAME/GRANT    a hard link to it, for each hold that may be
//     reclaimed
#pragma once

#include "base/thread.hpp"
#include "liveness/folder.hpp"

#include <memory>
#include <string_view>

namespace caslock::liveness {

/// A name in the folder. It is removed at the end, but not by the child of a fork.
class Link {
public:
    Link(const Descriptor& folder, std::string path) : folder_{folder}, path_{std::move(path)} {}
    Link(const Link&) = delete;
    ~Link();

    [[nodiscard]] const std::string& path() const { return path_; }

private:
    const Descriptor& folder_;
    const std::string path_;
    const detail::ForkDetector fork_detector_;
};

/// The file of a living holder. Thread-safe. Its calls throw `refused`.
class File : public std::enable_shared_from_this<File> {
public:
    File();

    [[nodiscard]] int descriptor() const { return file_.get(); }
    void add_processes(pid_t group, std::string_view marker) const;
    /// Lets others reclaim this grant once the holder has died. The result keeps the file locked.
    [[nodiscard]] std::shared_ptr<const void> link(std::string_view name,
                                                   std::string_view grant_id) const;

private:
    void append(const std::string& line) const;

    const Descriptor folder_;
    const Link own_;
    const Descriptor file_;
    std::shared_ptr<void> mapping_;
};

/// The ids of the grants of this name, in any table, whose holders are proven dead.
std::vector<std::string> dead_grants(std::string_view name);
/// For one of those that has ended.
void remove_link(std::string_view name, std::string_view grant_id);

}  // namespace caslock::liveness
