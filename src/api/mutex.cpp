#include "api/access.hpp"
#include "api/checks.hpp"
#include "api/owner.hpp"
#include "base/text.hpp"

#include <pthread.h>

#include <list>
#include <set>

namespace caslock {

using namespace detail;

namespace detail {

// The Locks that each thread has through one Mutex.
struct Holdings {
    Holdings(std::shared_ptr<Core> its_core, std::string its_name)
        : core{std::move(its_core)}, name{std::move(its_name)} {}

    std::shared_ptr<Core> core;
    std::string name;
    std::mutex mutex;
    std::map<std::uint64_t, std::list<Lock>> locks;

    void warn(std::string_view what) const noexcept {
        ignoring_errors([&] { core->warn(fmt::format("the mutex {} {}", quote(name), what)); });
    }
};

}  // namespace detail

namespace {

class ThreadSession : public Locker {
public:
    explicit ThreadSession(const std::shared_ptr<Core>& core)
        : Locker{core, core->forked() ? nullptr : core->thread_owners.mine()} {}
};

// The mutexes that one thread holds. It is not thread_local: the main thread's would end before the
// static destructors, which may still work under one of them.
class HeldMutexes {
public:
    static HeldMutexes& of_this_thread() {
        static const auto key = [] {
            pthread_key_t made{};
            if (pthread_key_create(&made, end_thread) != 0) {
                fail(ErrorKind::unavailable, "the process has no thread-specific key left");
            }
            return made;
        }();
        if (pthread_getspecific(key) == nullptr) pthread_setspecific(key, new HeldMutexes);
        return *static_cast<HeldMutexes*>(pthread_getspecific(key));
    }

    void add(const std::shared_ptr<Holdings>& mutex) {
        std::erase_if(held_, [](const auto& entry) { return entry.expired(); });
        held_.insert(mutex);
    }
    void remove(const std::shared_ptr<Holdings>& mutex) { held_.erase(mutex); }

private:
    static void end_thread(void* own) {
        const std::unique_ptr<HeldMutexes> self{static_cast<HeldMutexes*>(own)};
        for (const auto& entry : self->held_) {
            const auto mutex = entry.lock();
            if (!mutex || mutex->core->forked()) continue;
            mutex->warn("is released, since its thread ended without unlocking it");
            std::unique_lock guard{mutex->mutex};
            const auto locks = mutex->locks.extract(this_thread_number());
            guard.unlock();
        }
    }

    std::set<std::weak_ptr<Holdings>, std::owner_less<>> held_;
};

}  // namespace

struct Mutex::State {
    std::shared_ptr<Holdings> holdings;
    AcquireOptions options;
};

Mutex::Mutex(Client& client, std::string name, AcquireOptions options)
    : state_{new State{std::make_shared<Holdings>(Access::core(client), std::move(name)),
                       std::move(options)}} {
    check_name(state_->holdings->name);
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
    auto& holdings = *state_->holdings;
    auto& held = HeldMutexes::of_this_thread();
    auto lock = ThreadSession{holdings.core}.try_acquire(holdings.name, options);
    if (!lock) return false;
    held.add(state_->holdings);
    const std::scoped_lock guard{holdings.mutex};
    holdings.locks[this_thread_number()].push_back(std::move(*lock));
    return true;
}

void Mutex::lock() { take(Mode::exclusive, forever); }

bool Mutex::try_lock() { return take(Mode::exclusive, 0s); }

void Mutex::unlock() noexcept {
    auto& holdings = *state_->holdings;
    if (holdings.core->forked()) return;
    // Released after the guard. The first Lock stays to the end, for those who asked current().
    std::optional<Lock> last;
    const std::scoped_lock guard{holdings.mutex};
    const auto mine = holdings.locks.find(this_thread_number());
    if (mine == holdings.locks.end()) {
        return holdings.warn(
            "was not unlocked, since this thread does not hold it: to hand a lock to another "
            "thread, use a Lock");
    }
    last = std::move(mine->second.back());
    mine->second.pop_back();
    if (!mine->second.empty()) return;
    holdings.locks.erase(mine);
    HeldMutexes::of_this_thread().remove(state_->holdings);
}

const Lock& Mutex::current() const {
    auto& holdings = *state_->holdings;
    if (!holdings.core->forked()) {
        const std::scoped_lock guard{holdings.mutex};
        const auto mine = holdings.locks.find(this_thread_number());
        if (mine != holdings.locks.end()) return mine->second.front();
    }
    fail(ErrorKind::invalid, "this thread does not hold the mutex {}: lock it first",
         quote(holdings.name));
}

void SharedMutex::lock_shared() { take(Mode::shared, forever); }

bool SharedMutex::try_lock_shared() { return take(Mode::shared, 0s); }

void SharedMutex::unlock_shared() noexcept { unlock(); }

}  // namespace caslock
