#pragma once

#include <memory>
#include <string>

namespace caslock::store::sqlite {

/// Notices that the -wal or -shm file which a connection uses was deleted or replaced. SQLite does
/// not, and would go on writing where no other process reads.
///
/// The connections of one process to one database share their -shm file, so they share what they
/// know of it too: a new connection must not join one that is gone.
class SideFiles {
public:
    /// Takes the database's path as SQLite has resolved it.
    explicit SideFiles(std::string path) : path_{std::move(path)} {}
    SideFiles(const SideFiles&) = delete;
    ~SideFiles() { leave(); }

    [[nodiscard]] bool intact() const;
    /// Whether either is not there.
    [[nodiscard]] bool missing() const;
    /// Whether another has taken the place of one that the connection has open.
    [[nodiscard]] bool replaced() const;

    /// Call it once the connection has the files open.
    void join();
    [[nodiscard]] bool joined() const { return in_use_ != nullptr; }
    /// Call it before the connection closes, since the last one to close deletes them.
    void leave();

private:
    struct Inodes;
    struct Registry;

    [[nodiscard]] Inodes on_disk() const;

    std::string path_;
    std::shared_ptr<const Inodes> in_use_;
};

}  // namespace caslock::store::sqlite
