#include "store/backends/sqlite/file.hpp"

#include "store/backends/url.hpp"
#include "store/connection/connection.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace caslock::store::sqlite {
namespace {

namespace fs = std::filesystem;

// Returns errno, or 0 if this user has that access.
int denial(const std::string& path, int access) {
    return faccessat(AT_FDCWD, path.c_str(), access, AT_EACCESS) == 0 ? 0 : errno;
}

bool exists(const std::string& path) { return denial(path, F_OK) == 0; }

std::string folder_of(const std::string& path) { return fs::path{path}.parent_path(); }

Failure file_failure(std::string_view action, int error) {
    const bool passing = error == ENOSPC || error == EDQUOT || error == ENOMEM || error == EIO;
    return {passing ? Fault::unavailable : Fault::refused,
            std::string{action} + ": " + std::generic_category().message(error)};
}

// The default VFS creates a missing -wal file even for a read-only connection.
const char* vfs_that_creates_nothing() {
    static auto* const base = api::sqlite3_vfs_find(nullptr);
    static auto* const vfs = [] {
        auto* own = new api::sqlite3_vfs{*base};
        own->zName = "caslock_reader";
        own->xOpen = [](api::sqlite3_vfs* self, const char* name, api::sqlite3_file* file,
                        int flags, int* granted) {
            if ((flags & SQLITE_OPEN_WAL) != 0) flags = SQLITE_OPEN_WAL | SQLITE_OPEN_READONLY;
            return base->xOpen(self, name, file, flags, granted);
        };
        api::sqlite3_vfs_register(own, 0);
        return own;
    }();
    return vfs->zName;
}

// SOCI cannot pass flags, and its quoting cannot carry every path. So it is given the handle.
void reopen(soci::session& sql, const std::string& path, std::string_view query, int flags,
            const char* vfs) {
    const auto uri = "file:" + percent_encode(path) + std::string{query};
    api::sqlite3* handle = nullptr;
    const int result = api::sqlite3_open_v2(uri.c_str(), &handle, flags | SQLITE_OPEN_URI, vfs);
    api::sqlite3_close(std::exchange(handle_of(sql), handle));
    if (result == SQLITE_OK) return;
    const int cause = api::sqlite3_system_errno(handle);
    if (cause != ENOENT) throw file_failure("cannot open the file", cause);
    if (exists(folder_of(path))) throw NoFile{};
    throw Failure{Fault::refused, "its folder does not exist: create it, or correct the path"};
}

fs::file_time_type modified_at(const std::string& path) {
    std::error_code missing;
    return fs::last_write_time(path, missing);
}

}  // namespace

void create_file(const std::string& path) {
    std::error_code no_link;
    const auto target = fs::read_symlink(path, no_link);
    const auto file = no_link ? fs::path{path} : folder_of(path) / target;
    // SQLite would ask for mode 0644. Closing a descriptor would drop this process's locks.
    if (mknod(file.c_str(), S_IFREG | 0666, 0) != 0 && errno != EEXIST) {
        throw file_failure("cannot create the file in its folder", errno);
    }
}

OpenFile::OpenFile(soci::session& sql, const std::string& path)
    : writable_{denial(path, W_OK) == 0} {
    sql.open(soci::sqlite3, "db=:memory:");
    if (writable_) {
        reopen(sql, path, "", SQLITE_OPEN_READWRITE, nullptr);
        path_ = api::sqlite3_db_filename(handle_of(sql), "main");
        writable_ = denial(folder_of(path_), W_OK) == 0 || exists(path_ + "-wal");
        if (writable_) return;
    }
    reopen(sql, path, "?readonly_shm=1", SQLITE_OPEN_READONLY, vfs_that_creates_nothing());
    path_ = api::sqlite3_db_filename(handle_of(sql), "main");
    // Another process has just created it.
    if (denial(path_, W_OK) == 0 && denial(folder_of(path_), W_OK) == 0) {
        throw Failure{Fault::contended, "the file is being created"};
    }
    const auto modified = modified_at(path_);
    if (api::sqlite3_exec(handle_of(sql), "PRAGMA schema_version", nullptr, nullptr, nullptr) !=
        SQLITE_CANTOPEN) {
        return;
    }
    // With no log, all that was committed is in the file itself.
    unlocked_since_ = modified;
    if (overtaken()) {
        throw Failure{Fault::contended, "this user cannot read its -wal and -shm files"};
    }
    reopen(sql, path, "?immutable=1", SQLITE_OPEN_READONLY, nullptr);
}

bool OpenFile::overtaken() const {
    return unlocked_since_ && (exists(path_ + "-wal") || modified_at(path_) != *unlocked_since_);
}

}  // namespace caslock::store::sqlite
