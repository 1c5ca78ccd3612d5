#include "base/text.hpp"
#include "client/checks.hpp"
#include "client/core.hpp"
#include "client/owner.hpp"

#include <list>

namespace caslock {
namespace {

using namespace detail;

class ThreadSession : public Locker {
public:
    explicit ThreadSession(const std::shared_ptr<Core>& core)
        : Locker{core, core->forked() ? nullptr : core->thread_owners.mine()} {}
};

}  // namespace

struct Mutex::State {
    std::shared_ptr<Core> core;
    std::string name;
    AcquireOptions options;
    std::mutex mutex{};
    std::map<std::uint64_t, std::list<Lock>> locks{};
};

Mutex::Mutex(Client& client, std::string name, AcquireOptions options)
    : state_{new State{Access::core(client), std::move(name), std::move(options)}} {
    check_name(state_->name);
    state_->options.mode = Mode::shared;
    check(state_->options);
}

Mutex::~Mutex() = default;

bool Mutex::take(Mode mode, std::chrono::duration<double> wait) {
    auto options = state_->options;
    options.mode = mode;
    if (mode == Mode::exclusive) options.limit = 0;
    options.wait = wait > max_duration ? forever
                   : wait > 0s         ? std::chrono::ceil<Duration>(wait)
                                       : Duration{};
    auto lock = ThreadSession{state_->core}.try_acquire(state_->name, options);
    if (!lock) return false;
    const std::scoped_lock guard{state_->mutex};
    state_->locks[this_thread_number()].push_back(std::move(*lock));
    return true;
}

void Mutex::lock() { take(Mode::exclusive, forever); }

bool Mutex::try_lock() { return take(Mode::exclusive, 0s); }

void Mutex::unlock() noexcept {
    if (state_->core->forked()) return;
    // Released after the guard. The first Lock stays to the end, for those who asked current().
    std::optional<Lock> last;
    const std::scoped_lock guard{state_->mutex};
    const auto mine = state_->locks.find(this_thread_number());
    if (mine == state_->locks.end()) return;
    last = std::move(mine->second.back());
    mine->second.pop_back();
    if (mine->second.empty()) state_->locks.erase(mine);
}

const Lock& Mutex::current() const {
    if (!state_->core->forked()) {
        const std::scoped_lock guard{state_->mutex};
        const auto mine = state_->locks.find(this_thread_number());
        if (mine != state_->locks.end()) return mine->second.front();
    }
    fail(ErrorKind::invalid, "this thread does not hold the mutex {}: lock it first",
         quote(state_->name));
}

void SharedMutex::lock_shared() { take(Mode::shared, forever); }

bool SharedMutex::try_lock_shared() { return take(Mode::shared, 0s); }

void SharedMutex::unlock_shared() noexcept { unlock(); }

}  // namespace caslock
