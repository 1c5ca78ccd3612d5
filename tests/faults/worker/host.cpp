#include "host.hpp"

#include <dlfcn.h>
#include <sqlite3.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>
#include <stdexcept>

namespace caslock::faults {
namespace {

// The hooks are C functions, which have nowhere else to keep their state.
const std::atomic<Duration>* wall_offset = nullptr;
const std::atomic<bool>* disk_is_full = nullptr;

ssize_t write_unless_full(int fd, const void* bytes, std::size_t size, off64_t offset) {
    if (!*disk_is_full) return ::pwrite64(fd, bytes, size, offset);
    errno = ENOSPC;
    return -1;
}

ssize_t append_unless_full(int fd, const void* bytes, std::size_t size) {
    if (!*disk_is_full) return ::write(fd, bytes, size);
    errno = ENOSPC;
    return -1;
}

template <class Function>
void replace_system_call(const char* name, Function* replacement) {
    auto* files = sqlite3_vfs_find(nullptr);
    const auto pointer = reinterpret_cast<sqlite3_syscall_ptr>(replacement);
    if (files->xSetSystemCall(files, name, pointer) != SQLITE_OK) {
        throw std::runtime_error{std::string{"SQLite does not let a test replace "} + name};
    }
}

}  // namespace

void skew_wall_clock(const std::atomic<Duration>& offset) { wall_offset = &offset; }

void fill_disk_while(const std::atomic<bool>& full) {
    disk_is_full = &full;
    // Which of them SQLite uses depends on how it was built.
    replace_system_call("pwrite64", write_unless_full);
    replace_system_call("pwrite", write_unless_full);
    replace_system_call("write", append_unless_full);
}

// These three take the place of the C library's in the whole process. libfaketime does the same,
// but it must be preloaded, and so must the sanitizers.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
    static const auto real =
        reinterpret_cast<int (*)(clockid_t, timespec*)>(::dlsym(RTLD_NEXT, "clock_gettime"));
    const int result = real(clock, time);
    if (wall_offset != nullptr && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        time->tv_sec += std::chrono::floor<std::chrono::seconds>(wall_offset->load()).count();
    }
    return result;
}

extern "C" int gettimeofday(timeval* time, void* /*zone*/) noexcept {
    timespec exact{};
    const int result = clock_gettime(CLOCK_REALTIME, &exact);
    *time = {.tv_sec = exact.tv_sec, .tv_usec = exact.tv_nsec / 1000};
    return result;
}

extern "C" time_t time(time_t* seconds) noexcept {
    timespec exact{};
    clock_gettime(CLOCK_REALTIME, &exact);
    if (seconds != nullptr) *seconds = exact.tv_sec;
    return exact.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace caslock::faults
