#include "store/backends/sqlite/side_files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <tuple>

namespace caslock::store::sqlite {
namespace {

// All zeros if there is no such file.
struct stat status_of(const std::string& path) {
    struct stat status {};
    stat(path.c_str(), &status);
    return status;
}

std::pair<dev_t, ino_t> identity_of(const std::string& path) {
    const auto status = status_of(path);
    return {status.st_dev, status.st_ino};
}

}  // namespace

// They are open, so their numbers cannot pass to other files.
struct SideFiles::Inodes {
    ino_t wal;
    ino_t shm;

    [[nodiscard]] bool are_still(const Inodes& now) const {
        return wal != 0 && shm != 0 && wal == now.wal && shm == now.shm;
    }
};

struct SideFiles::Registry {
    static Registry& instance() {
        static auto* const registry = new Registry;  // A static Client may need it during exit.
        return *registry;
    }

    std::mutex mutex;
    std::map<std::pair<dev_t, ino_t>, std::weak_ptr<const Inodes>> by_database;
};

SideFiles::Inodes SideFiles::on_disk() const {
    return {status_of(path_ + "-wal").st_ino, status_of(path_ + "-shm").st_ino};
}

bool SideFiles::intact() const {
    if (in_use_) return in_use_->are_still(on_disk());
    auto& registry = Registry::instance();
    const std::scoped_lock lock{registry.mutex};
    const auto others = registry.by_database.find(identity_of(path_));
    return others == registry.by_database.end() || others->second.lock()->are_still(on_disk());
}

bool SideFiles::missing() const {
    const auto [wal, shm] = on_disk();
    return wal == 0 || shm == 0;
}

bool SideFiles::replaced() const {
    const auto [wal, shm] = on_disk();
    return in_use_ && ((wal != 0 && wal != in_use_->wal) || (shm != 0 && shm != in_use_->shm));
}

void SideFiles::join() {
    auto& registry = Registry::instance();
    const std::scoped_lock lock{registry.mutex};
    auto& shared = registry.by_database[identity_of(path_)];
    in_use_ = shared.lock();
    if (in_use_) return;
    shared = in_use_ = std::make_shared<const Inodes>(on_disk());
    // SQLite gives them the database's mode but not its group, which would keep that group out.
    const auto group = status_of(path_).st_gid;
    for (const auto* suffix : {"-wal", "-shm"}) {
        const auto file = path_ + suffix;
        if (status_of(file).st_gid == group) continue;
        std::ignore = lchown(file.c_str(), static_cast<uid_t>(-1), group);
    }
}

void SideFiles::leave() {
    if (!in_use_) return;
    auto& registry = Registry::instance();
    const std::scoped_lock lock{registry.mutex};
    in_use_.reset();
    std::erase_if(registry.by_database, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace caslock::store::sqlite
