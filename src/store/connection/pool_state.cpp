#include "store/connection/pool_state.hpp"

namespace caslock::store {

void PoolState::put_idle(std::unique_ptr<Connection> connection) {
    connection->idle_since = detail::now();
    if (listener.uses(*connection)) poller.add(connection->socket());
    idle.push_back(std::move(connection));
}

std::unique_ptr<Connection> PoolState::take_idle(std::size_t index) {
    auto connection = std::move(idle[index]);
    idle.erase(idle.begin() + static_cast<std::ptrdiff_t>(index));
    // The replies to its statements must not wake the IdleMonitor.
    if (listener.uses(*connection)) poller.remove(connection->socket());
    return connection;
}

std::unique_ptr<Connection> PoolState::take_best_idle() {
    const auto listening =
        std::ranges::find_if(idle, [&](const auto& each) { return listener.uses(*each); });
    return take_idle(listening == idle.end() ? idle.size() - 1
                                             : static_cast<std::size_t>(listening - idle.begin()));
}

Connections PoolState::take_all_idle() {
    emptied = true;
    Connections taken;
    while (!idle.empty()) taken.push_back(take_idle(0));
    return taken;
}

}  // namespace caslock::store
