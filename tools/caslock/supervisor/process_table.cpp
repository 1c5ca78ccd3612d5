#include "supervisor/process_table.hpp"

#include <dirent.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>

namespace caslock::cli {
namespace {

namespace fs = std::filesystem;

bool proc_is_ours() {
    static const bool ours = [] {
        std::error_code error;
        return fs::read_symlink("/proc/self", error) == std::to_string(getpid());
    }();
    return ours;
}

/// Empty if the process has gone.
std::string proc_file(pid_t pid, const char* name) {
    std::ostringstream text;
    if (proc_is_ours()) text << std::ifstream{"/proc/" + std::to_string(pid) + '/' + name}.rdbuf();
    return text.str();
}

// It reads only the links, since a look at the files could hang on a network file system.
bool has_open(pid_t pid, const std::string& name, fs::perms wanted) {
    std::error_code error;
    for (fs::directory_iterator entry{"/proc/" + std::to_string(pid) + "/fd", error}, end;
         entry != end; entry.increment(error)) {
        if (fs::read_symlink(entry->path(), error).native() != name) continue;
        const auto access = fs::symlink_status(entry->path(), error).permissions();
        if (!error && (access & wanted) != fs::perms::none) return true;
    }
    return false;
}

}  // namespace

std::optional<ProcessStat> stat_of(pid_t pid) {
    const std::string text = proc_file(pid, "stat");
    const auto name_start = text.find('(') + 1;
    const auto name_end = text.rfind(')');
    std::istringstream fields{text.substr(name_end + 1)};
    ProcessStat stat;
    char state{};
    int threads{};
    std::string unused;
    fields >> state >> stat.parent >> stat.group >> stat.session;
    for (int field = 7; field < 20; ++field) fields >> unused;  // As proc(5) numbers them.
    if (!(fields >> threads >> unused >> stat.started)) return std::nullopt;
    // A process whose main thread has ended shows as a zombie while its other threads work.
    stat.zombie = (state == 'Z' || state == 'X') && threads <= 1;
    stat.stopped = state == 'T';
    stat.name = text.substr(name_start, name_end - name_start);
    return stat;
}

std::map<pid_t, ino_t> list_processes() {
    std::map<pid_t, ino_t> found;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing{proc_is_ours() ? opendir("/proc") : nullptr,
                                                      closedir};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        const std::string_view name = entry->d_name;
        if (pid_t pid{}; std::from_chars(name.begin(), name.end(), pid).ptr == name.end()) {
            found.emplace_hint(found.end(), pid, entry->d_ino);
        }
    }
    return found;
}

bool has_in_environment(pid_t pid, const std::string& text) {
    return proc_file(pid, "environ").find(text) != std::string::npos;
}

std::string program_of(pid_t pid) {
    std::error_code error;
    if (!proc_is_ours()) return "";
    return fs::read_symlink("/proc/" + std::to_string(pid) + "/exe", error).filename();
}

std::string name_of_descriptor(int descriptor) {
    std::error_code error;
    if (!proc_is_ours()) return "";
    return fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
}

bool can_write_to(pid_t pid, const std::string& name) {
    return has_open(pid, name, fs::perms::owner_write);
}

bool can_read_from(pid_t pid, const std::string& name) {
    return has_open(pid, name, fs::perms::owner_read);
}

}  // namespace caslock::cli
