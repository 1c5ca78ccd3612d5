// The verbs of Client and Session. A blocking one is the asynchronous one and a wait.
#include "api/checks.hpp"
#include "api/lock_set.hpp"
#include "base/text.hpp"

namespace caslock {
namespace {

using namespace detail;
using Locks = std::vector<Lock>;
using Names = std::vector<std::string>;

void check_names(std::string_view name) { check_name(name); }
void check_names(const Names& names) { std::ranges::for_each(names, check_name); }

void start_request(Requester&& requester, std::string_view name,
                   Callback<std::optional<Lock>> answer) {
    request_lock(requester, name, std::move(answer));
}

void start_request(Requester&& requester, const Names& names,
                   Callback<std::optional<Locks>> answer) {
    request_lock_set(std::move(requester), names, std::move(answer));
}

template <class What>
Requester checked(const Locker& locker, const What& what, const AcquireOptions& options,
                  Duration wait) {
    const auto& core = Access::core(locker);
    check_names(what);
    check(options);
    const auto& session = Access::owner(locker);
    if (session && session->request_pending) {
        fail(ErrorKind::invalid,
             "this session has a request under way: wait for its callback, or use another session");
    }
    return {core, session, options, after(now(), wait)};
}

template <class Value, class What>
std::optional<Value> acquire_blocking(const Locker& locker, const What& what,
                                      const AcquireOptions& options, Duration wait) {
    auto requester = checked(locker, what, options, wait);
    const auto core = requester.core;
    const Core::CallGuard guard{*core};
    core->runtime.start();
    requester.blocks = true;
    runtime::Completion<Result<std::optional<Value>>> done;
    start_request(std::move(requester), what, [&](auto result) { done.set(std::move(result)); });
    return done.get().get();
}

template <class Value, class What>
void acquire_without_blocking(const Locker& locker, const What& what, const AcquireOptions& options,
                              Duration wait, Callback<std::optional<Value>> callback) {
    // The user's callback and its Locks end on the callbacks' thread, where they may block.
    struct Delivery {
        Callback<std::optional<Value>> callback;
        std::shared_ptr<Owner> session;
        std::optional<Result<std::optional<Value>>> result{};
    };
    auto requester = checked(locker, what, options, wait);
    auto& core = *requester.core;
    auto guard = std::make_shared<Core::CallGuard>(core);
    core.runtime.start();
    core.callbacks.start();
    if (requester.session) requester.session->request_pending = true;
    Callback<std::optional<Value>> answer =
        [&core, guard = std::move(guard),
         delivery = std::make_shared<Delivery>(Delivery{std::move(callback), requester.session})](
            auto result) mutable {
            delivery->result.emplace(std::move(result));
            core.call_back([last = std::move(delivery)] {
                if (last->session) last->session->request_pending = false;
                last->callback(std::move(last->result).value());
            });
            guard.reset();
        };
    start_request(std::move(requester), what, std::move(answer));
}

template <class Value>
Callback<Value> required(Callback<Value> callback) {
    if (!callback)
        fail(ErrorKind::invalid, "the callback is empty: give one that takes the result");
    return callback;
}

// A wait without limit is never answered with "busy".
template <class Value>
Callback<std::optional<Value>> never_busy(Callback<Value> callback) {
    return [inner = required(std::move(callback))](Result<std::optional<Value>> result) {
        if (result.error()) return inner(*result.error());
        inner(result.get().value());
    };
}

Duration no_limit(const AcquireOptions& options) {
    if (options.wait != Duration{} && options.wait != forever) {
        fail(ErrorKind::invalid, "acquire waits without limit: to give a wait, use try_acquire");
    }
    return forever;
}

}  // namespace

Locker::Locker(std::shared_ptr<Core> core, std::shared_ptr<Owner> owner) noexcept
    : core_{std::move(core)}, owner_{std::move(owner)} {}

std::optional<Lock> Locker::try_acquire(std::string_view name, const AcquireOptions& options) {
    return acquire_blocking<Lock>(*this, name, options, options.wait);
}

Lock Locker::acquire(std::string_view name, const AcquireOptions& options) {
    return acquire_blocking<Lock>(*this, name, options, no_limit(options)).value();
}

std::optional<Locks> Locker::try_acquire_all(const Names& names, const AcquireOptions& options) {
    return acquire_blocking<Locks>(*this, names, options, options.wait);
}

Locks Locker::acquire_all(const Names& names, const AcquireOptions& options) {
    return acquire_blocking<Locks>(*this, names, options, no_limit(options)).value();
}

void Locker::try_acquire_async(std::string_view name, const AcquireOptions& options,
                               Callback<std::optional<Lock>> callback) {
    acquire_without_blocking<Lock>(*this, name, options, options.wait,
                                   required(std::move(callback)));
}

void Locker::acquire_async(std::string_view name, const AcquireOptions& options,
                           Callback<Lock> callback) {
    acquire_without_blocking<Lock>(*this, name, options, no_limit(options),
                                   never_busy(std::move(callback)));
}

void Locker::try_acquire_all_async(const Names& names, const AcquireOptions& options,
                                   Callback<std::optional<Locks>> callback) {
    acquire_without_blocking<Locks>(*this, names, options, options.wait,
                                    required(std::move(callback)));
}

void Locker::acquire_all_async(const Names& names, const AcquireOptions& options,
                               Callback<Locks> callback) {
    acquire_without_blocking<Locks>(*this, names, options, no_limit(options),
                                    never_busy(std::move(callback)));
}

}  // namespace caslock
