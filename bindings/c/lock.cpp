#include "boundary.hpp"
#include "handles.hpp"

#include <unistd.h>

#include <algorithm>

using namespace caslock;
using namespace caslock::c;

namespace {

struct TellLoss {
    caslock_lost_callback callback;
    void* context;
    caslock_lock* lock;

    void operator()() const { callback(context, lock); }
};

using LossRegistration = std::optional<std::stop_callback<TellLoss>>;

// Its destructor waits for a callback that is running, which in the child of a fork never ends.
std::shared_ptr<LossRegistration> new_registration() {
    return {new LossRegistration, [process = getpid()](LossRegistration* ended) {
                if (process == getpid()) delete ended;
            }};
}

std::function<void(std::optional<Error>)> on_released(caslock_released_callback callback,
                                                      void* context) {
    if (callback == nullptr) return {};
    return [=](const std::optional<Error>& error) {
        const auto [code, message] = error ? failure_of(*error) : Failure{CASLOCK_OK, nullptr};
        callback(context, code, message);
    };
}

}  // namespace

// A callback that is running may still use the handle.
void caslock_lock_free(caslock_lock* lock) {
    caslock_lock_on_lost(lock, nullptr, nullptr, nullptr);
    free_handle(lock);
}

const char* caslock_lock_name(const caslock_lock* lock) {
    return lock != nullptr ? lock->lock.name().c_str() : "";
}

const char* caslock_lock_owner(const caslock_lock* lock) {
    return lock != nullptr ? lock->lock.owner().c_str() : "";
}

int64_t caslock_lock_token(const caslock_lock* lock) {
    return lock != nullptr ? lock->lock.token() : 0;
}

caslock_code caslock_lock_fence_sql(const caslock_lock* lock, char** sql, char** message) {
    return guarded(message, [&] {
        auto& result = cleared(sql, "sql");
        result = new_string(required(lock, "lock")->lock.fence_sql());
    });
}

int32_t caslock_lock_held(const caslock_lock* lock) { return lock != nullptr && lock->lock.held(); }

int64_t caslock_lock_time_left_ms(const caslock_lock* lock) {
    if (lock == nullptr) return 0;
    const auto now = LeaseClock::now();
    return to_ms(std::max(lock->lock.deadline(), now) - now);
}

caslock_code caslock_lock_why_lost(const caslock_lock* lock, char** why, char** message) {
    return guarded(message, [&] {
        auto& result = cleared(why, "why");
        result = new_string(required(lock, "lock")->lock.why_lost());
    });
}

caslock_code caslock_lock_on_lost(caslock_lock* lock, caslock_lost_callback callback, void* context,
                                  char** message) {
    return guarded(message, [&] {
        required(lock, "lock")->on_lost.reset();
        if (callback == nullptr) return;
        // The handle is not touched once the callback can run, since that may free it.
        const auto registration = new_registration();
        lock->on_lost = registration;
        registration->emplace(lock->lock.lost(), TellLoss{callback, context, lock});
    });
}

caslock_code caslock_lock_renew(const caslock_lock* lock, char** message) {
    return guarded(message, [&] { required(lock, "lock")->lock.renew(); });
}

caslock_code caslock_lock_keep_for(const caslock_lock* lock, int64_t ms, char** message) {
    return guarded(message, [&] { required(lock, "lock")->lock.keep_for(from_ms(ms)); });
}

caslock_code caslock_lock_release(caslock_lock* lock, char** message) {
    return guarded(message, [&] { required(lock, "lock")->lock.release(); });
}

caslock_code caslock_lock_release_async(caslock_lock* lock, caslock_released_callback callback,
                                        void* context, char** message) {
    return guarded(message, [&] {
        required(lock, "lock")->lock.release_async(on_released(callback, context));
    });
}
