// The shared library's stand-ins for the drivers. Each loads its module when a URL first needs it,
// so a process neither loads nor needs the client libraries of the other databases.
#include "base/text.hpp"
#include "store/backends/databases.hpp"

#include <dlfcn.h>
#include <pthread.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include <array>
#include <atomic>
#include <climits>
#include <shared_mutex>

namespace caslock::store {
namespace {

// A fork waits for the loads, since its child would inherit a module that is half started. They
// share it: dlopen() has a lock of its own, which the constructor of a static Client may hold.
std::shared_mutex loading;

// Only the thread that locked it can unlock it, and the child's thread is another.
void reset_in_child() {
#ifdef __SANITIZE_THREAD__  // ThreadSanitizer would take the new mutex to be locked still.
    __tsan_mutex_pre_unlock(&loading, 0);
    __tsan_mutex_post_unlock(&loading, 0);
#endif
    std::construct_at(&loading);
}

[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { loading.lock(); }, [] { loading.unlock(); }, reset_in_child);

// The loader made it absolute as the library was loaded, so a change of directory does no harm.
std::string library_folder() {
    Dl_info info{};
    void* library = nullptr;
    dladdr1(&loading, &info, &library, RTLD_DL_LINKMAP);
    std::array<char, PATH_MAX> folder{};
    dlinfo(library, RTLD_DI_ORIGIN, folder.data());
    return folder.data();
}

const Driver& load(std::string_view name) {
    const std::shared_lock lock{loading};
    const auto path = fmt::format("{}/{}/{}.so", library_folder(), CASLOCK_DRIVER_DIR, name);
    if (auto* module = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
        const auto* driver = dlsym(module, fmt::format("caslock_{}_driver", name).c_str());
        if (driver != nullptr) return *static_cast<const Driver*>(driver);
    }
    detail::fail(ErrorKind::invalid,
                 "the {0} driver cannot be loaded ({1}): install the package {2}-{0} {3}, or "
                 "restart this program if caslock has been upgraded",
                 name, printable(dlerror()), CASLOCK_PACKAGE, CASLOCK_VERSION);
}

// A failure is not remembered, since the driver may be installed later.
class Module {
public:
    constexpr explicit Module(std::string_view name) : name_{name} {}

    const Driver& driver() {
        if (driver_ == nullptr) driver_ = &load(name_);
        return *driver_;
    }

private:
    std::string_view name_;
    std::atomic<const Driver*> driver_ = nullptr;
};

}  // namespace

std::unique_ptr<Database> sqlite_database(const Url& url, Duration timeout) {
    static constinit Module module{"sqlite"};
    return module.driver().open(url, timeout);
}

std::unique_ptr<Database> postgresql_database(const Url& url, Duration timeout) {
    static constinit Module module{"postgresql"};
    return module.driver().open(url, timeout);
}

std::unique_ptr<Database> mysql_database(const Url& url, Duration timeout) {
    static constinit Module module{"mysql"};
    return module.driver().open(url, timeout);
}

}  // namespace caslock::store
