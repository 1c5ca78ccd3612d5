#include "store/backends/sqlite/folder_check.hpp"

#include <sys/stat.h>

#include <filesystem>

namespace caslock::store::sqlite {

using namespace std::chrono_literals;

FolderCheck::FolderCheck(const std::string& file)
    : path_{std::filesystem::path{file}.parent_path()} {}

bool FolderCheck::still_passes(const std::function<bool()>& check) {
    struct stat folder {};
    if (stat(path_.c_str(), &folder) != 0) return check();
    const std::chrono::nanoseconds fraction{folder.st_ctim.tv_nsec};
    const State state{
        folder.st_dev, folder.st_ino,
        std::chrono::sys_seconds{std::chrono::seconds{folder.st_ctim.tv_sec}} + fraction};
    if (state == passed_) return true;

    // Within one tick of the file system's clock, a further change would get the same time.
    const auto tick = fraction % 1ms == 0s ? 4s : 50ms;
    const bool settled = state.changed + tick < std::chrono::system_clock::now();
    const bool passes = check();
    passed_ = passes && settled ? std::optional{state} : std::nullopt;
    return passes;
}

}  // namespace caslock::store::sqlite
