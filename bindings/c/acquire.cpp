// The verbs of clients and sessions.
#include "boundary.hpp"
#include "handles.hpp"

#include <algorithm>

using namespace caslock;
using namespace caslock::c;

namespace {

Locker& verbs_of(caslock_locker* locker) { return required(locker, "locker")->verbs; }

AcquireOptions options_of(const caslock_acquire_options* handle) {
    return handle != nullptr ? handle->options : AcquireOptions{};
}

std::vector<std::string> names_of(const char* const* names, uint32_t count) {
    std::vector<std::string> all;
    for (uint32_t index = 0; index < count; ++index) {
        // NOLINTNEXTLINE(performance-inefficient-vector-operation): `count` may be bad input.
        all.emplace_back(required(required(names, "names")[index], "names[i]"));
    }
    return all;
}

void clear_all(caslock_lock** locks, uint32_t count) {
    if (count > 0) std::fill_n(required(locks, "locks"), count, nullptr);
}

caslock_lock* to_handles(Lock lock) { return new caslock_lock{std::move(lock)}; }

// If memory runs out, all of the locks are released.
std::vector<caslock_lock*> to_handles(std::vector<Lock> locks) {
    std::vector<caslock_lock*> handles(locks.size());
    try {
        std::ranges::transform(locks, handles.begin(),
                               [](Lock& lock) { return to_handles(std::move(lock)); });
    } catch (...) {
        std::ranges::for_each(handles, caslock_lock_free);
        throw;
    }
    return handles;
}

template <class Value>
auto to_handles(std::optional<Value> granted) {
    if (!granted) throw Busy{};
    return to_handles(std::move(*granted));
}

// `tell` is called once, with a code, a message and the handles.
template <class Tell>
auto answering(Tell tell) {
    return [tell](auto result) {
        decltype(to_handles(result.get())) handles{};
        char* message = nullptr;
        const auto code = guarded(&message, [&] { handles = to_handles(result.get()); });
        tell(code, message, handles);
        caslock_string_free(message);
    };
}

auto calling(caslock_lock_callback callback, void* context) {
    required(callback, "callback");
    return answering([=](caslock_code code, const char* message, caslock_lock* lock) {
        callback(context, code, message, lock);
    });
}

auto calling(caslock_locks_callback callback, void* context) {
    required(callback, "callback");
    return answering([=](caslock_code code, const char* message, const auto& locks) {
        callback(context, code, message, locks.data(), static_cast<uint32_t>(locks.size()));
    });
}

}  // namespace

caslock_code caslock_try_acquire(caslock_locker* locker, const char* name,
                                 const caslock_acquire_options* options, caslock_lock** lock,
                                 char** message) {
    return guarded(message, [&] {
        auto& result = cleared(lock, "lock");
        result =
            to_handles(verbs_of(locker).try_acquire(required(name, "name"), options_of(options)));
    });
}

caslock_code caslock_acquire(caslock_locker* locker, const char* name,
                             const caslock_acquire_options* options, caslock_lock** lock,
                             char** message) {
    return guarded(message, [&] {
        auto& result = cleared(lock, "lock");
        result = to_handles(verbs_of(locker).acquire(required(name, "name"), options_of(options)));
    });
}

caslock_code caslock_try_acquire_all(caslock_locker* locker, const char* const* names,
                                     uint32_t count, const caslock_acquire_options* options,
                                     caslock_lock** locks, char** message) {
    return guarded(message, [&] {
        clear_all(locks, count);
        auto granted =
            verbs_of(locker).try_acquire_all(names_of(names, count), options_of(options));
        std::ranges::copy(to_handles(std::move(granted)), locks);
    });
}

caslock_code caslock_acquire_all(caslock_locker* locker, const char* const* names, uint32_t count,
                                 const caslock_acquire_options* options, caslock_lock** locks,
                                 char** message) {
    return guarded(message, [&] {
        clear_all(locks, count);
        auto granted = verbs_of(locker).acquire_all(names_of(names, count), options_of(options));
        std::ranges::copy(to_handles(std::move(granted)), locks);
    });
}

caslock_code caslock_try_acquire_async(caslock_locker* locker, const char* name,
                                       const caslock_acquire_options* options,
                                       caslock_lock_callback callback, void* context,
                                       char** message) {
    return guarded(message, [&] {
        verbs_of(locker).try_acquire_async(required(name, "name"), options_of(options),
                                           calling(callback, context));
    });
}

caslock_code caslock_acquire_async(caslock_locker* locker, const char* name,
                                   const caslock_acquire_options* options,
                                   caslock_lock_callback callback, void* context, char** message) {
    return guarded(message, [&] {
        verbs_of(locker).acquire_async(required(name, "name"), options_of(options),
                                       calling(callback, context));
    });
}

caslock_code caslock_try_acquire_all_async(caslock_locker* locker, const char* const* names,
                                           uint32_t count, const caslock_acquire_options* options,
                                           caslock_locks_callback callback, void* context,
                                           char** message) {
    return guarded(message, [&] {
        verbs_of(locker).try_acquire_all_async(names_of(names, count), options_of(options),
                                               calling(callback, context));
    });
}

caslock_code caslock_acquire_all_async(caslock_locker* locker, const char* const* names,
                                       uint32_t count, const caslock_acquire_options* options,
                                       caslock_locks_callback callback, void* context,
                                       char** message) {
    return guarded(message, [&] {
        verbs_of(locker).acquire_all_async(names_of(names, count), options_of(options),
                                           calling(callback, context));
    });
}

caslock_code caslock_lead(caslock_client* client, const char* name,
                          const caslock_acquire_options* options, caslock_work_callback work,
                          void* context, char** message) {
    const auto call_work = [=](Lock& lock, const std::stop_token& term) {
        caslock_cancel stop;
        const std::stop_callback forward{term, [&] { stop.source.request_stop(); }};
        caslock_lock handle{std::move(lock)};
        work(context, &handle, &stop);
        // lead() asks whether it was lost, and only then releases it.
        handle.on_lost.reset();
        lock = std::move(handle.lock);
    };
    return guarded(message, [&] {
        required(work, "work");
        required(client, "client")
            ->client.lead(required(name, "name"), call_work, options_of(options));
    });
}
