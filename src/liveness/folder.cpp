#include "liveness/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>

namespace caslock::liveness {
namespace {

constexpr int folder_flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

}  // namespace

// Unlike /tmp, it outlives the restart of a service with PrivateTmp, and no image has a copy of it.
std::string folder_path() { return "/dev/shm/caslock-" + std::to_string(geteuid()); }

Descriptor open_folder(IfMissing if_missing) {
    const auto path = folder_path();
    if (if_missing == IfMissing::create && mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
        return Descriptor{};
    }
    Descriptor folder{open(path.c_str(), folder_flags)};
    struct stat status {};
    if (!folder.valid() || (fstat(folder.get(), &status) == 0 && status.st_uid == geteuid() &&
                            (status.st_mode & (S_IRWXG | S_IRWXO)) == 0)) {
        return folder;
    }
    errno = EACCES;
    return Descriptor{};
}

std::vector<std::string> entries(const Descriptor& folder, const std::string& subfolder) {
    std::vector<std::string> paths;
    const int opened = openat(folder.get(), subfolder.c_str(), folder_flags);
    if (opened < 0) return paths;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing{fdopendir(opened), closedir};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        if (entry->d_name[0] != '.') paths.push_back(subfolder + '/' + entry->d_name);
    }
    return paths;
}

void remove_entry(const Descriptor& folder, const std::string& path) {
    unlinkat(folder.get(), path.c_str(), 0);
    unlinkat(folder.get(), path.substr(0, path.rfind('/')).c_str(), AT_REMOVEDIR);
}

}  // namespace caslock::liveness
