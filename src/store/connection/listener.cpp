#include "store/connection/listener.hpp"

#include "base/thread.hpp"

#include <fmt/core.h>

#include <utility>

namespace caslock::store {

namespace {

constexpr Duration listen_linger = std::chrono::seconds{5};
// Each failure costs a connection, and a server may never take LISTEN.
constexpr Duration listen_retry_pause = std::chrono::seconds{10};

}  // namespace

bool Listener::want() {
    wanted_until_ = detail::now() + listen_linger;
    return confirmed_;
}

void Listener::stop(const Connections& closing) {
    wanted_until_ = {};
    for (const auto& connection : closing) {
        if (!uses(*connection)) continue;
        connection_ = nullptr;
        confirmed_ = false;
    }
}

bool Listener::needs_update(const Connection& connection) const {
    const auto now = detail::now();
    if (now >= wanted_until_) return uses(connection);
    return connection_ == nullptr && now >= retry_at_;
}

bool Listener::update(Connection& connection, Instant deadline,
                      std::unique_lock<std::mutex>& lock) {
    if (!needs_update(connection)) return true;
    const bool starting = !uses(connection);
    if (starting) {
        connection_ = &connection;
    } else {
        forget(connection);
    }
    lock.unlock();
    bool unsupported = false;
    try {
        connection.set_listening(starting, hooks_.tag, deadline);
    } catch (const Failure& failure) {
        unsupported = failure.unsupported;
        if (!unsupported) connection.abort();
        hooks_.log(LogLevel::debug, fmt::format("not listening for now: {}", failure.what()));
    }
    lock.lock();
    if (!starting) return true;
    confirmed_ = !unsupported && !connection.broken();
    if (!confirmed_) retry_at_ = unsupported ? detail::never : detail::now() + listen_retry_pause;
    if (unsupported) connection_ = nullptr;
    return !unsupported;
}

void Listener::collect(Connection& connection) {
    if (!uses(connection) || connection.broken()) return;
    std::ranges::move(connection.notifications(), std::back_inserter(to_wake_));
}

void Listener::forget(const Connection& connection) {
    if (!uses(connection)) return;
    connection_ = nullptr;
    if (std::exchange(confirmed_, false)) to_wake_.emplace_back();
}

void Listener::unlock_and_deliver(std::unique_lock<std::mutex>& lock) {
    const auto ids = std::exchange(to_wake_, {});
    lock.unlock();
    for (const auto& id : ids) detail::ignoring_errors([&] { hooks_.wake(id); });
}

}  // namespace caslock::store
