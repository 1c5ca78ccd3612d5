#include "store/backends/server_wake_ups.hpp"

#include "base/thread.hpp"

namespace caslock::store {

void ServerWakeUps::wait(const Wait& wait, const Call& call) {
    executor_.with_wake_up(wait.own, call, [&](Connection& connection) {
        std::unique_lock lock{mutex_};
        if (interrupted_) return;
        blocked_.insert(&connection);
        lock.unlock();
        std::exception_ptr failure;
        try {
            block(connection, wait, call.deadline);
        } catch (...) {
            failure = std::current_exception();
        }
        lock.lock();
        blocked_.erase(&connection);
        if (failure) std::rethrow_exception(failure);
    });
}

void ServerWakeUps::block(Connection& connection, const Wait& wait, Instant deadline) {
    auto sent = wait;
    if (connection.wake_up == wait.own) sent.own.clear();
    executor_.note_wake_up(connection, wait.own);
    try {
        connection.execute(connection.dialect().wait(sent), deadline);
    } catch (const Failure& failure) {
        if (failure.fault != Fault::contended) throw;  // That is how MySQL reports the limit.
    }
}

// A connection that is in use gives it up as it comes back.
void ServerWakeUps::give_up(const std::string& id, const Call& call) noexcept {
    detail::ignoring_errors([&] {
        if (executor_.abandon_wake_up(id)) executor_.with_wake_up(id, call, [](Connection&) {});
    });
}

void ServerWakeUps::interrupt() {
    const std::scoped_lock lock{mutex_};
    interrupted_ = true;
    for (auto* connection : blocked_) connection->hang_up();
}

}  // namespace caslock::store
