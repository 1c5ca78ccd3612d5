#include "store/backends/local_wake_ups.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace caslock::store {
namespace {

using detail::Descriptor;

// Takes bind or connect. The socket is not valid if that fails.
Descriptor socket_at(const std::string& id, decltype(::connect) attach) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    const auto length = ("caslock." + id).copy(&address.sun_path[1], sizeof address.sun_path - 1);
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    Descriptor made{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (attach(made.get(), reinterpret_cast<sockaddr*>(&address), size) != 0) return Descriptor{};
    return made;
}

}  // namespace

LocalWakeUps::Taken& LocalWakeUps::taken(const std::string& id) {
    if (const auto found = taken_.find(id); found != taken_.end()) return found->second;
    auto& made = taken_.emplace(id, Taken{socket_at(id, ::bind)}).first->second;
    ::listen(made.listener.get(), SOMAXCONN);
    return made;
}

void LocalWakeUps::take(const std::string& id) {
    const std::scoped_lock lock{mutex_};
    taken(id);
}

void LocalWakeUps::wait(const Wait& wait, const Call& /*call*/) {
    std::unique_lock lock{mutex_};
    auto& own = taken(wait.own);
    if (std::exchange(own.ahead, wait.ahead) != wait.ahead || !own.connection->valid()) {
        own.connection = std::make_shared<Descriptor>(socket_at(wait.ahead, ::connect));
    }
    const auto connection = own.connection;
    if (interrupted_ || !connection->valid()) return;
    lock.unlock();
    pollfd hangup{connection->get(), POLLIN, 0};
    const auto limit = std::chrono::ceil<std::chrono::milliseconds>(wait.limit);
    ::poll(&hangup, 1, static_cast<int>(limit.count()));
}

void LocalWakeUps::give_up(const std::string& id, const Call& /*call*/) noexcept {
    const std::scoped_lock lock{mutex_};
    const auto own = taken_.extract(id);
    if (!own) return;
    // The child of a fork may keep the socket open, so closing it would hang up on nobody.
    const int listener = own.mapped().listener.get();
    ::shutdown(listener, SHUT_RDWR);
    while (Descriptor{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}.valid()) {
    }
}

void LocalWakeUps::interrupt() {
    const std::scoped_lock lock{mutex_};
    interrupted_ = true;
    for (const auto& [id, own] : taken_) {
        if (own.connection) ::shutdown(own.connection->get(), SHUT_RDWR);
    }
}

}  // namespace caslock::store
