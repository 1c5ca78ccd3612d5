// The calls that do not block, as Asio operations with completion tokens and cancellation slots.
//
//     auto lock = co_await caslock::async_acquire(client, "accounts.42", {}, asio::use_awaitable);
//     co_await caslock::async_release(lock, asio::use_awaitable);
//
// It needs Boost 1.77 or later. For Asio without Boost, 1.19 or later, define
// CASLOCK_STANDALONE_ASIO. The library itself depends on neither.
//
// A handler gets a std::exception_ptr first, which holds what the blocking call would have thrown.
// It runs on its associated executor, never inside the call, and keeps that executor running until
// then. Close or destroy the Client before the io_context.
//
// A cancellation of any type ends a wait with ErrorKind::cancelled. If it comes before the handler
// runs, nothing is held: a lock that was granted just then is given back.
#pragma once

#include <caslock/caslock.hpp>

#ifdef CASLOCK_STANDALONE_ASIO
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/execution/outstanding_work.hpp>
#include <asio/post.hpp>
#include <asio/prefer.hpp>
#else
#include <boost/version.hpp>
#if BOOST_VERSION < 107700
#error "Cancellation slots need Boost 1.77: install a later one, or define CASLOCK_STANDALONE_ASIO"
#endif
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/execution/outstanding_work.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/prefer.hpp>
#endif

#include <atomic>
#include <exception>

namespace caslock {
namespace detail {

#ifdef CASLOCK_STANDALONE_ASIO
namespace net = ::asio;
#else
namespace net = ::boost::asio;
#endif

using StopCallback = std::optional<std::stop_callback<std::function<void()>>>;

/// A handler, and the way back to its executor from the Client's threads.
template <class Handler>
class AsioOperation {
public:
    explicit AsioOperation(Handler handler)
        : work_{keep_running(handler)}, handler_{std::move(handler)} {}

    /// Calls `cancel` when the handler's slot is signalled.
    template <class Cancel>
    void on_cancellation(Cancel cancel) {
        auto slot = net::get_associated_cancellation_slot(handler_);
        if (slot.is_connected()) slot.assign([cancel](auto /*type*/) mutable { cancel(); });
    }

    /// Calls `complete(handler)` on the executor. Only the first call counts, from any thread.
    template <class Complete>
    void finish(Complete complete) {
        if (finished_.exchange(true)) return;
        const auto work = std::move(work_);
        net::post(work, [handler = std::move(handler_), complete = std::move(complete)]() mutable {
            net::get_associated_cancellation_slot(handler).clear();
            complete(std::move(handler));
        });
    }

    void finish_with(const std::exception_ptr& error) {
        finish([error](Handler handler) { std::move(handler)(error); });
    }

private:
    static auto keep_running(const Handler& handler) {
        return net::prefer(net::get_associated_executor(handler),
                           net::execution::outstanding_work.tracked);
    }

    decltype(keep_running(std::declval<Handler>())) work_;
    Handler handler_;
    std::atomic<bool> finished_ = false;
};

inline std::exception_ptr wait_cancelled() {
    return std::make_exception_ptr(Error{ErrorKind::cancelled, "the wait was cancelled"});
}

inline std::span<Lock> locks_in(Lock& lock) { return {&lock, 1}; }
inline std::span<Lock> locks_in(std::vector<Lock>& locks) { return locks; }
template <class Value>
std::span<Lock> locks_in(std::optional<Value>& granted) {
    return granted ? locks_in(*granted) : std::span<Lock>{};
}

template <class Value, class Handler>
void hand_over(Handler handler, Result<Value>& result, bool cancelled) {
    std::exception_ptr error;
    Value value{};
    try {
        value = result.get();
    } catch (const Error&) {
        error = std::current_exception();
    }
    if (cancelled && !error) {
        give_back(locks_in(value));
        value = Value{};
        error = wait_cancelled();
    }
    std::move(handler)(error, std::move(value));
}

template <class Value, class What>
using AsyncVerb = void (Locker::*)(What, const AcquireOptions&, Callback<Value>);

template <class Value, class What, class Names, class CompletionToken>
auto async_request(Locker& locker, AsyncVerb<Value, What> verb, Names names, AcquireOptions options,
                   CompletionToken&& token) {
    const auto start = [&locker, verb]<class Handler>(Handler handler, const Names& wanted,
                                                      AcquireOptions given) {
        struct Request : AsioOperation<Handler> {
            using AsioOperation<Handler>::AsioOperation;
            std::stop_source stop;
            StopCallback on_callers_stop;
        };
        const auto request = std::make_shared<Request>(std::move(handler));
        const auto cancel = [stop = request->stop]() mutable { stop.request_stop(); };
        request->on_cancellation(cancel);
        if (given.cancel.stop_possible()) request->on_callers_stop.emplace(given.cancel, cancel);
        given.cancel = request->stop.get_token();
        try {
            (locker.*verb)(wanted, given, [request](Result<Value> answer) {
                request->finish([result = std::move(answer),
                                 stop = request->stop.get_token()](Handler resume) mutable {
                    hand_over(std::move(resume), result, stop.stop_requested());
                });
            });
        } catch (const Error&) {
            request->finish([error = std::current_exception()](Handler resume) {
                std::move(resume)(error, Value{});
            });
        }
    };
    return net::async_initiate<CompletionToken, void(std::exception_ptr, Value)>(
        start, token, std::move(names), std::move(options));
}

}  // namespace detail

/// Completes with (std::exception_ptr, Lock).
template <class CompletionToken>
auto async_acquire(Locker& locker, std::string name, const AcquireOptions& options,
                   CompletionToken&& token) {
    return detail::async_request(locker, &Locker::acquire_async, std::move(name), options,
                                 std::forward<CompletionToken>(token));
}

/// Completes with (std::exception_ptr, std::optional<Lock>).
template <class CompletionToken>
auto async_try_acquire(Locker& locker, std::string name, const AcquireOptions& options,
                       CompletionToken&& token) {
    return detail::async_request(locker, &Locker::try_acquire_async, std::move(name), options,
                                 std::forward<CompletionToken>(token));
}

/// Completes with (std::exception_ptr, std::vector<Lock>).
template <class CompletionToken>
auto async_acquire_all(Locker& locker, std::vector<std::string> names,
                       const AcquireOptions& options, CompletionToken&& token) {
    return detail::async_request(locker, &Locker::acquire_all_async, std::move(names), options,
                                 std::forward<CompletionToken>(token));
}

/// Completes with (std::exception_ptr, std::optional<std::vector<Lock>>).
template <class CompletionToken>
auto async_try_acquire_all(Locker& locker, std::vector<std::string> names,
                           const AcquireOptions& options, CompletionToken&& token) {
    return detail::async_request(locker, &Locker::try_acquire_all_async, std::move(names), options,
                                 std::forward<CompletionToken>(token));
}

/// Lock::release(). Completes with (std::exception_ptr), and ignores cancellation. The Lock may be
/// destroyed once this has started.
template <class CompletionToken>
auto async_release(Lock& lock, CompletionToken&& token) {
    const auto start = [&lock]<class Handler>(Handler handler) {
        const auto release = std::make_shared<detail::AsioOperation<Handler>>(std::move(handler));
        try {
            lock.release_async([release](const std::optional<Error>& error) {
                release->finish_with(
                    error ? std::make_exception_ptr(Error{error->kind(), error->what()}) : nullptr);
            });
        } catch (const Error&) {
            release->finish_with(std::current_exception());
        }
    };
    return detail::net::async_initiate<CompletionToken, void(std::exception_ptr)>(start, token);
}

/// Completes with an empty (std::exception_ptr) when Lock::lost() is stopped. A release is no loss,
/// so race it against the work, or cancel it.
template <class CompletionToken>
auto async_wait_lost(const Lock& lock, CompletionToken&& token) {
    const auto start = []<class Handler>(Handler handler, const std::stop_token& lost) {
        const auto wait = std::make_shared<detail::AsioOperation<Handler>>(std::move(handler));
        // The registration owns itself until the wait ends, which may be before this returns.
        const auto on_loss = std::make_shared<detail::StopCallback>();
        const auto owner = std::make_shared<std::shared_ptr<detail::StopCallback>>(on_loss);
        const auto end = [wait, owner](const std::exception_ptr& error) {
            wait->finish([owner, error](Handler resume) {
                owner->reset();
                std::move(resume)(error);
            });
        };
        wait->on_cancellation([end] { end(detail::wait_cancelled()); });
        on_loss->emplace(lost, [end] { end(nullptr); });
    };
    return detail::net::async_initiate<CompletionToken, void(std::exception_ptr)>(start, token,
                                                                                  lock.lost());
}

}  // namespace caslock
