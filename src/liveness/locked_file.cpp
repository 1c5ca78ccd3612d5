#include "liveness/locked_file.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "liveness/proof.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <system_error>

namespace caslock::liveness {
namespace {

Descriptor required(Descriptor opened) {
    require(opened.valid());
    return opened;
}

// Another process may remove the subfolder, as long as it is empty.
template <class Create>
int create_entry(const Descriptor& folder, const std::string& path, const Create& create) {
    int result = -1;
    for (int tries = 0; tries < 100; ++tries) {
        mkdirat(folder.get(), path.substr(0, path.rfind('/')).c_str(), S_IRWXU);
        result = create();
        if (result >= 0 || errno != ENOENT) break;
    }
    return result;
}

}  // namespace

void require(bool done) {
    if (done) return;
    const auto cause = std::generic_category().message(errno);
    detail::fail(ErrorKind::refused,
                 "cannot keep a liveness file in {}: {}. It must be a folder of this user's, with "
                 "mode 700, and /proc must be mounted",
                 folder_path(), cause);
}

LockedFile::LockedFile(const std::string& lines)
    : folder_{required(open_folder(IfMissing::create))},
      path_{fmt::format("clients/{:x}", detail::random_bits())},
      file_{required(Descriptor{create_entry(folder_, path_, [this] {
          return openat(folder_.get(), path_.c_str(),
                        O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
      })})} {
    try {
        require(lock_file(file_));
        // It keeps the lock even if the program closes every descriptor.
        void* const mapping = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file_.get(), 0);
        require(mapping != MAP_FAILED);
        mapping_ = {mapping, [](void* start) { munmap(start, 1); }};
        append(identity_line(file_));
        if (!lines.empty()) append(lines);
    } catch (const Error&) {
        unlink(path_);
        throw;
    }
    remove_old_files(folder_, file_);
}

LockedFile::~LockedFile() {
    if (!fork_detector_.forked()) unlink(path_);
}

void LockedFile::append(const std::string& lines) const {
    require(!lines.empty() && write(file_.get(), lines.data(), lines.size()) == std::ssize(lines));
}

bool LockedFile::has_own_name() const {
    struct stat status {};
    return fstatat(folder_.get(), path_.c_str(), &status, 0) == 0 || errno != ENOENT;
}

std::size_t LockedFile::names() const {
    struct stat status {};
    fstat(file_.get(), &status);
    return status.st_nlink;
}

bool LockedFile::link(const std::string& path) const {
    const auto create = [&] {
        return linkat(folder_.get(), path_.c_str(), folder_.get(), path.c_str(), 0);
    };
    return create_entry(folder_, path, create) == 0 || errno == EEXIST;
}

}  // namespace caslock::liveness
