#include <caslock/process.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <new>

namespace caslock {
namespace {

// A number that is 0 in the child of any fork; or null. QEMU accepts any advice and takes none, so
// we first give advice that a kernel must refuse.
std::atomic<pid_t>* wiped_in_a_fork() noexcept {
    void* const page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const bool works =
        page != MAP_FAILED && madvise(page, 1, -1) != 0 && madvise(page, 1, MADV_WIPEONFORK) == 0;
    return works ? new (page) std::atomic<pid_t>{} : nullptr;
}

}  // namespace

int process_id() noexcept {
    static auto* const known = wiped_in_a_fork();
    if (known == nullptr) return getpid();
    if (known->load(std::memory_order_relaxed) == 0) known->store(getpid());
    return known->load(std::memory_order_relaxed);
}

}  // namespace caslock
