#include "store/connection/fork_guard.hpp"

#include <pthread.h>

namespace caslock::store {

ForkGuard& ForkGuard::instance() {
    static auto* const guard = [] {
        pthread_atfork([] { instance().pause(); }, [] { instance().resume(); },
                       [] {
                           instance().pools_.clear();
                           instance().resume();
                       });
        return new ForkGuard;  // Never destroyed: a fork may come during exit.
    }();
    return *guard;
}

void ForkGuard::add(PoolState& pool) {
    const std::scoped_lock lock{mutex_};
    pools_.insert(&pool);
}

void ForkGuard::remove(PoolState& pool) {
    const std::scoped_lock lock{mutex_};
    pools_.erase(&pool);
}

void ForkGuard::pause() {
    mutex_.lock();
    for (auto* pool : pools_) {
        std::unique_lock lock{pool->mutex};
        pool->paused = true;
        pool->changed.wait(lock, [&] { return pool->slots_taken == 0; });
        close_all(pool->take_all_idle());
    }
}

void ForkGuard::resume() {
    for (auto* pool : pools_) {
        const std::scoped_lock lock{pool->mutex};
        pool->paused = false;
        pool->notify();
    }
    mutex_.unlock();
}

}  // namespace caslock::store
