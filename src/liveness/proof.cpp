#include "liveness/proof.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace caslock::liveness {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::hours dead_file_retention{1};

std::string contents_of(const fs::path& path) {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return text.str();
}

// Empty if /proc is missing, or is that of another pid namespace.
std::string pid_namespace() {
    std::error_code error;
    if (fs::read_symlink("/proc/self", error) != std::to_string(getpid())) return "";
    return fs::read_symlink("/proc/self/ns/pid", error);
}

bool may_be_in_an_environment(const std::string& marker) {
    std::error_code error;
    for (fs::directory_iterator entry{"/proc", error}, end; entry != end; entry.increment(error)) {
        if (contents_of(entry->path() / "environ").find(marker) != std::string::npos) return true;
    }
    return static_cast<bool>(error);
}

// A group's number that was reused only makes it seem alive.
bool processes_have_ended(const std::string& line) {
    std::istringstream fields{line};
    std::string their_namespace;
    pid_t group = 0;
    std::string marker;
    fields >> their_namespace >> group;
    std::getline(fields.ignore(), marker);
    return fields && group > 1 && their_namespace == pid_namespace() && kill(-group, 0) != 0 &&
           errno == ESRCH && !may_be_in_an_environment(marker);
}

Descriptor open_entry(const Descriptor& folder, const std::string& path) {
    return Descriptor{
        openat(folder.get(), path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
}

// A lock of the open file, unlike one of a process, is inherited, and can be tested by not taking
// it.
struct flock whole_file() {
    struct flock range {};
    range.l_type = F_WRLCK;
    return range;
}

bool is_unlocked(const Descriptor& file) {
    auto range = whole_file();
    return fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type == F_UNLCK;
}

}  // namespace

std::string identity_line(const Descriptor& file) {
    const auto boot = contents_of("/proc/sys/kernel/random/boot_id");
    struct statx status {};
    if (boot.empty() ||
        statx(file.get(), "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
        return "";
    }
    return fmt::format("{} {}:{} {} {}.{} {}", status.stx_uid, status.stx_dev_major,
                       status.stx_dev_minor, status.stx_ino, status.stx_btime.tv_sec,
                       status.stx_btime.tv_nsec, boot);
}

std::string processes_line(pid_t group, std::string_view marker) {
    const auto own = pid_namespace();
    return own.empty() ? "" : fmt::format("{} {} {}\n", own, group, marker);
}

bool lock_file(const Descriptor& file) {
    auto range = whole_file();
    return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

bool proves_death(const Descriptor& folder, const std::string& path) {
    const auto file = open_entry(folder, path);
    if (!is_unlocked(file)) return false;
    std::array<char, 4096> buffer{};
    const auto size = read(file.get(), buffer.data(), buffer.size());
    const std::string text{buffer.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
    const auto identity = identity_line(file);
    if (identity.empty() || !text.starts_with(identity) || !text.ends_with('\n')) return false;
    return text == identity || processes_have_ended(text.substr(identity.size()));
}

// Nothing records when a holder died. So the first to notice takes away the write permission, and
// the time of that change counts.
void remove_old_files(const Descriptor& folder) {
    using std::chrono::system_clock;
    for (const auto& subfolder : entries(folder, ".")) {
        for (const auto& path : entries(folder, subfolder)) {
            const auto file = open_entry(folder, path);
            struct stat status {};
            if (!is_unlocked(file) || fstat(file.get(), &status) != 0) continue;
            if ((status.st_mode & S_IWUSR) != 0) {
                futimens(file.get(), nullptr);
                fchmod(file.get(), S_IRUSR);
            } else if (system_clock::now() - system_clock::from_time_t(status.st_mtime) >
                       dead_file_retention) {
                remove_entry(folder, path);
            }
        }
    }
}

}  // namespace caslock::liveness
