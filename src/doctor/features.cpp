#include "base/random.hpp"
#include "doctor/trials.hpp"
#include "rules/acquire.hpp"

#include <caslock/admin.hpp>

#include <future>

namespace caslock::trials {
namespace {

using namespace std::chrono_literals;

std::future<std::optional<Lock>> wait_for(Client& client, const std::string& name, Duration wait) {
    const auto result = std::make_shared<std::promise<std::optional<Lock>>>();
    client.try_acquire_async(name, {.wait = wait}, [result](Result<std::optional<Lock>> answer) {
        result->set_value(answer.error() ? std::nullopt : answer.get());
    });
    return result->get_future();
}

bool has_waiters(Client& client, const std::string& name, std::size_t count, Duration wait) {
    for (const auto end = detail::now() + wait; detail::now() < end;) {
        if (Admin{client}.status(name).waiters.size() == count) return true;
        std::this_thread::sleep_for(10ms);
    }
    return false;
}

Problem take_turns(Client& first, Client& second, const Scratch& scratch) {
    const auto name = scratch.prefix + "queue";
    auto lock = first.try_acquire(name);
    if (!lock) return "a new name was busy";
    lock->renew();
    if (second.try_acquire(name)) return "a lock that was held was granted again";

    auto early = wait_for(second, name, 4 * scratch.timeout);
    if (!has_waiters(first, name, 1, scratch.timeout)) return "a waiter did not join the queue";
    auto late = wait_for(first, name, 4 * scratch.timeout);
    if (!has_waiters(first, name, 2, scratch.timeout)) return "a waiter did not join the queue";
    for (auto* waiter : {&early, &late}) {
        lock->release();
        const auto token = lock->token();
        lock = waiter->get();
        if (!lock) return "a waiter was not served in its turn";
        if (lock->token() <= token) return "a token did not rise";
    }
    lock->release();
    return std::nullopt;
}

Problem share(Client& first, Client& second, const Scratch& scratch) {
    const auto name = scratch.prefix + "shared";
    auto one = first.try_acquire(name, {.mode = Mode::shared});
    auto two = second.try_acquire(name, {.mode = Mode::shared});
    auto three = first.try_acquire(name, {.mode = Mode::shared});
    if (!one || !two || !three) return "a shared lock kept out a reader";
    if (second.try_acquire(name)) return "a shared lock let in a writer";
    one->renew();
    for (auto* lock : {&*one, &*two, &*three}) lock->release();
    return second.try_acquire(name) ? Problem{} : "a shared lock stayed taken";
}

// It is written by hand, since the shortest lease would take too long.
Problem expire(Client& client, store::Store& store, const Scratch& scratch) {
    const auto name = scratch.prefix + "expiry";
    scratch.create(store, name);
    const auto seen = store.read_one(name, store::Access::write, scratch.call());
    auto next = seen.row;
    rules::acquire(next, seen.now, new_request(1ms), rules::IfBusy::leave);
    if (!scratch.write(store, name, rules::edits::swap(seen.row.version, next)))
        return "a compare-and-swap missed a row that nobody uses";
    const auto wait = scratch.timeout + store.traits().skew;
    return client.try_acquire(name, {.wait = wait}) ? Problem{} : "an expired lock stayed taken";
}

}  // namespace

Problem use_features(Client& first, Client& second, store::Store& store, const Scratch& scratch) {
    if (auto problem = take_turns(first, second, scratch)) return problem;
    if (auto problem = share(first, second, scratch)) return problem;
    return expire(second, store, scratch);
}

}  // namespace caslock::trials
