#include "shared_client.hpp"

#include <pthread.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <tuple>

namespace caslock::sql {
namespace {

struct Registry {
    /// The URL, the table, and the directory that gives a relative path its meaning.
    using Key = std::tuple<std::string, std::string, std::filesystem::path>;

    std::mutex mutex;
    std::map<Key, std::weak_ptr<Client>> clients;
};

/// Never destroyed: the host may use a connection during exit, and in the child of a fork the
/// mutex may belong to a thread that is gone. So a child starts a registry of its own.
Registry& registry() {
    static std::atomic<Registry*> current{nullptr};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, [] { current = nullptr; }); });

    Registry* known = current;
    if (known != nullptr) return *known;
    auto fresh = std::make_unique<Registry>();
    return current.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace

std::shared_ptr<Client> shared_client(const std::string& url, const std::string& table) {
    std::error_code no_directory;
    const Registry::Key key{url, table, std::filesystem::current_path(no_directory)};

    auto& [mutex, clients] = registry();
    const std::scoped_lock guard{mutex};
    std::erase_if(clients, [](const auto& entry) { return entry.second.expired(); });
    auto client = clients[key].lock();
    if (!client) {
        client = std::make_shared<Client>(url, ClientOptions{.table = table});
        clients[key] = client;
    }
    return client;
}

}  // namespace caslock::sql
