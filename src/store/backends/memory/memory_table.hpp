#pragma once

#include "store/run_table.hpp"

#include <map>
#include <set>
#include <thread>

namespace caslock::store {

/// The rows that MemoryStores share, and the faults that a test can inject. Thread-safe.
class MemoryTable {
public:
    using Records = std::map<std::string, rules::Record, std::less<>>;

    explicit MemoryTable(std::string url = "memory:", TableName name = {.name = "caslock_locks"})
        : url_{std::move(url)}, name_{std::move(name)} {}

    /// While false, every call of a store throws Error `unavailable`, and writes nothing.
    void set_available(bool available);
    /// Writes miss a locked row, as when a transaction keeps it locked.
    void set_row_locked(std::string_view name, bool locked);

    /// Runs `write`, whose commit stalls: until end_stall(), the row is locked and reads as before.
    /// Returns false if it changed nothing.
    bool stall_commit(const std::string& name, const std::function<void()>& write);
    void end_stall(const std::string& name);

    [[nodiscard]] std::optional<rules::Row> row(std::string_view name) const;

    /// Revokes every active hold of the name with Force::now. Before it returns, it calls
    /// Hooks::changed of every open store. Returns whether there was one.
    bool force_loss(std::string_view name, Time now);

private:
    friend class MemoryRunTable;
    friend class MemoryStore;

    /// An open store.
    struct Subscriber {
        Hooks hooks;
        bool closed = false;
        std::vector<std::thread::id> callers{};  ///< The threads that are in its hooks.
    };

    std::shared_ptr<Subscriber> subscribe(Hooks hooks);
    /// Waits for the hooks that other threads are in.
    void unsubscribe(const std::shared_ptr<Subscriber>& subscriber);

    // These need the mutex.
    [[nodiscard]] bool is_locked(std::string_view name) const {
        return locked_.contains(name) || uncommitted_.contains(name);
    }
    void require_available() const;
    [[nodiscard]] Snapshot snapshot(std::string_view name, Time now) const;

    /// Call it without the mutex.
    void tell(Subscriber& subscriber, const Snapshot& changed);

    const std::string url_;
    const TableName name_;

    mutable std::mutex mutex_;
    std::condition_variable hook_returned_;
    Records records_;
    Records uncommitted_;
    std::map<std::string, std::vector<RunRow>, std::less<>> runs_;  // The newest first.
    std::set<std::string, std::less<>> locked_;
    std::vector<std::shared_ptr<Subscriber>> subscribers_;
    bool available_ = true;
};

}  // namespace caslock::store
