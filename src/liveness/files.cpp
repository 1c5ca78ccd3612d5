#include "liveness/files.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "liveness/proof.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <system_error>

namespace caslock::liveness {
namespace {

void require(bool done) {
    if (done) return;
    const auto cause = std::generic_category().message(errno);
    detail::fail(ErrorKind::refused,
                 "cannot keep a liveness file in {}: {}. It must be a folder of this user's, with "
                 "mode 700, and /proc must be mounted",
                 folder_path(), cause);
}

Descriptor required(Descriptor opened) {
    require(opened.valid());
    return opened;
}

// Two names with one hash only share a subfolder. The grant's id decides.
std::string subfolder_of(std::string_view name) {
    return fmt::format("{:x}", std::hash<std::string_view>{}(name));
}

std::string path_of(std::string_view name, std::string_view grant_id) {
    return fmt::format("{}/{}", subfolder_of(name), grant_id);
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

Link::~Link() {
    if (!fork_detector_.forked()) remove_entry(folder_, path_);
}

File::File()
    : folder_{required(open_folder(IfMissing::create))},
      own_{folder_, fmt::format("clients/{:x}", detail::random_bits())},
      file_{required(Descriptor{create_entry(folder_, own_.path(), [this] {
          return openat(folder_.get(), own_.path().c_str(),
                        O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
      })})} {
    require(lock_file(file_));
    // It keeps the lock even if the program closes every descriptor.
    void* const mapping = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file_.get(), 0);
    require(mapping != MAP_FAILED);
    mapping_ = {mapping, [](void* start) { munmap(start, 1); }};
    append(identity_line(file_));
    remove_old_files(folder_, file_);
}

void File::append(const std::string& line) const {
    require(!line.empty() && write(file_.get(), line.data(), line.size()) == std::ssize(line));
}

void File::add_processes(pid_t group, std::string_view marker) const {
    append(processes_line(group, marker));
}

std::shared_ptr<const void> File::link(std::string_view name, std::string_view grant_id) const {
    const auto path = path_of(name, grant_id);
    require(create_entry(folder_, path, [&] {
                return linkat(folder_.get(), own_.path().c_str(), folder_.get(), path.c_str(), 0);
            }) == 0);
    return {new Link{folder_, path},
            [self = shared_from_this()](const Link* ended) { delete ended; }};
}

std::vector<std::string> dead_grants(std::string_view name) {
    const auto folder = open_folder(IfMissing::give_up);
    std::vector<std::string> ids;
    for (const auto& path : entries(folder, subfolder_of(name))) {
        if (proves_death(folder, path)) ids.push_back(path.substr(path.rfind('/') + 1));
    }
    return ids;
}

void remove_link(std::string_view name, std::string_view grant_id) {
    remove_entry(open_folder(IfMissing::give_up), path_of(name, grant_id));
}

}  // namespace caslock::liveness
