#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>

namespace caslock::store::sqlite {

/// Spares a check of which files a folder has. The folder's time changes whenever one is made,
/// renamed or deleted, so one system call can stand for three.
class FolderCheck {
public:
    /// Takes the path of a file in it.
    explicit FolderCheck(const std::string& file);

    /// Calls `check`, unless it has passed and the folder is as it was then.
    [[nodiscard]] bool still_passes(const std::function<bool()>& check);
    void forget() { passed_.reset(); }

private:
    struct State {
        dev_t device;
        ino_t inode;
        std::chrono::sys_time<std::chrono::nanoseconds> changed;

        bool operator==(const State&) const = default;
    };

    std::string path_;
    std::optional<State> passed_;
};

}  // namespace caslock::store::sqlite
