#include "actor.hpp"

#include "support/files.hpp"

#include <soci/error.h>

#include <thread>

namespace caslock::faults {
namespace {

using namespace std::chrono_literals;

/// SQLite's clock counts whole milliseconds.
constexpr Duration clock_grain = 2ms;
constexpr Duration rest_after_error = 20ms;
/// An attempt, the undoing of one whose outcome is unknown, and one to spare for a busy machine.
constexpr int timeouts_per_name = 3;

}  // namespace

bool Held::watch() const {
    const auto before = LeaseClock::now();
    const bool held = lock.held();
    const bool warned = lock.lost().stop_requested();
    // The deadline goes first, since the process may be killed between any two of these.
    record->deadline = std::max(record->deadline, lock.deadline());
    std::atomic_signal_fence(std::memory_order_release);
    if (!warned) record->last_seen_unwarned = before;
    if (held) {
        record->last_seen_held = before;
    } else {
        record->first_seen_lost = std::min(record->first_seen_lost, LeaseClock::now());
    }
    return held;
}

Actor::Actor(Board& board, std::size_t worker, Client& client, Duration timeout, Dice dice)
    : board_{board}, worker_{worker}, client_{client}, timeout_{timeout}, dice_{dice} {}

std::vector<Held> Actor::take(Locker& locker, const std::vector<std::string>& names,
                              AcquireOptions options) {
    options.reclaim = options.reclaim || dice_.one_in(2);
    std::vector<Held> all;
    const auto asked = LeaseClock::now();
    const auto acquire = [&] {
        if (names.size() == 1) {
            if (auto lock = locker.try_acquire(names.front(), options)) {
                all.push_back(record(std::move(*lock), options, asked));
            }
        } else if (auto locks = locker.try_acquire_all(names, options)) {
            for (auto& lock : *locks) all.push_back(record(std::move(lock), options, asked));
        }
    };
    call(names.front(), acquire, names.size(), options.wait);
    return all;
}

std::optional<Held> Actor::take(const std::string& name, const AcquireOptions& options) {
    auto all = take(client_, {name}, options);
    if (all.empty()) return std::nullopt;
    return std::move(all.front());
}

std::optional<Held> Actor::take_new(const AcquireOptions& options) {
    const auto name = test::unique_name("new.");
    const auto asked = LeaseClock::now();
    std::optional<Lock> lock;
    const bool answered = call(name, [&] { lock = client_.try_acquire(name, options); });
    if (lock) return record(std::move(*lock), options, asked);
    if (answered) {
        board_.calls.append({.name = Name{name},
                             .worker = worker_,
                             .start = asked,
                             .end = LeaseClock::now(),
                             .falsely_busy = true});
    }
    return std::nullopt;
}

bool Actor::hold_detached(const std::string& name, Duration lease, Duration stay) {
    const auto asked = LeaseClock::now();
    std::optional<Token> token;
    call(name, [&] { token = admin().try_acquire_detached(name, {.lease = lease}); });
    if (!token) return false;
    // Its holder is told no deadline, but the lease cannot have begun before the request.
    const auto granted = LeaseClock::now();
    auto& hold = board_.holds.append({.name = Name{name},
                                      .worker = worker_,
                                      .token = *token,
                                      .asked = asked,
                                      .granted = granted,
                                      .deadline = std::max(granted, asked + lease - clock_grain)});
    std::this_thread::sleep_for(stay);
    hold.released = LeaseClock::now();
    call(name, [&] { admin().release_detached(name, *token); });
    return true;
}

void Actor::renew(const Held& held) {
    call(held.lock.name(), [&] { held.lock.renew(); });
    held.watch();
}

void Actor::keep_for(const Held& held, Duration duration) {
    const auto end = LeaseClock::now() + duration - clock_grain;
    if (call(held.lock.name(), [&] { held.lock.keep_for(duration); })) {
        held.record->kept_until = std::max(held.record->kept_until, end);
    }
}

void Actor::release(Held& held) {
    held.watch();
    held.record->released = LeaseClock::now();
    call(held.record->name.view(), [&] { held.lock.release(); });
}

bool Actor::call(std::string_view name, const std::function<void()>& body, std::size_t names,
                 Duration wait) {
    Call made{.name = Name{name},
              .worker = worker_,
              .start = LeaseClock::now(),
              .allowed = wait + timeout_ * timeouts_per_name * static_cast<int>(names)};
    try {
        body();
    } catch (const Error& error) {
        made.error = error.kind();
        made.message = decltype(made.message){error.what()};
    }
    made.end = LeaseClock::now();
    if (made.error || made.end - made.start > made.allowed) board_.calls.append(made);
    if (made.error == ErrorKind::unavailable) std::this_thread::sleep_for(rest_after_error);
    return !made.error;
}

bool Actor::with_sql(const std::function<void(test::Sql&)>& body) {
    try {
        if (!sql_) sql_.emplace(std::string{board_.workers.at(worker_).direct_url.view()});
        body(*sql_);
        return true;
    } catch (const soci::soci_error&) {
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::lost && error.kind() != ErrorKind::unavailable) throw;
    }
    // Closing rolls back whatever is open.
    sql_.reset();
    std::this_thread::sleep_for(rest_after_error);
    return false;
}

Held Actor::record(Lock lock, const AcquireOptions& options, Instant asked) {
    const bool kept = options.min_hold > Duration{};
    auto& hold = board_.holds.append(
        {.name = Name{lock.name()},
         .worker = worker_,
         .mode = options.mode,
         .limit = options.limit,
         .token = lock.token(),
         .asked = asked,
         .granted = LeaseClock::now(),
         .deadline = lock.deadline(),
         .kept_until = kept ? asked + options.min_hold - clock_grain : Instant{},
         .reclaimable = options.reclaim});
    return {std::move(lock), &hold};
}

}  // namespace caslock::faults
