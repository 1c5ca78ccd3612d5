#pragma once

#include "store/backends/local_wake_ups.hpp"
#include "store/backends/memory/memory_run_table.hpp"

#include <atomic>

namespace caslock::store {

/// Either may be called with the table's mutex held.
struct Clock {
    std::function<Instant()> local;
    std::function<Time()> database;
};

/// A Store for tests and simulations, which applies the same edits as the SQL store to a
/// MemoryTable. It reads no other clock and no randomness. The table always
/// exists.
class MemoryStore final : public Store {
public:
    MemoryStore(std::shared_ptr<MemoryTable> table, Clock clock, Hooks hooks,
                std::unique_ptr<WakeUps> wake_ups = std::make_unique<LocalWakeUps>());
    MemoryStore(const MemoryStore&) = delete;
    ~MemoryStore() override { table_->unsubscribe(subscriber_); }

    std::vector<Snapshot> read(std::span<const std::string_view> names, Access access,
                               Call call) override;
    std::vector<Written> write(std::span<const Write> writes, Call call) override;
    void explain_miss(std::string_view name, Call call) override;
    std::vector<Snapshot> claimed(Call call) override;
    std::optional<Window> window(std::string_view prefix, const Window* previous,
                                 Call call) override;
    std::vector<Snapshot> scan(const Window& window, Call call) override;
    std::size_t purge(const Window& window, Duration retention, bool dry_run, Call call) override;
    void init(Call call) override;
    Location locate(Call call) override;
    Examination examine(Call call) override;
    Snapshot fence(soci::session& sql, const FencedGrant& grant) override;
    [[nodiscard]] std::string fence_sql(const FencedGrant& grant) const override;
    WakeUps& wake_ups() override { return *wake_ups_; }
    RunTable& runs() override { return runs_; }
    [[nodiscard]] Traits traits() const override { return {.reached = reached_, .wakes = true}; }
    [[nodiscard]] bool single_writer() const override { return false; }
    [[nodiscard]] bool is_server() const override { return false; }
    [[nodiscard]] std::string describe() const override { return table_->url_; }
    void disconnect() override {}
    void close() override { table_->unsubscribe(subscriber_); }

private:
    /// Takes the table's mutex, unless the table is unavailable.
    std::unique_lock<std::mutex> enter();

    const std::shared_ptr<MemoryTable> table_;
    const Clock clock_;
    const std::shared_ptr<MemoryTable::Subscriber> subscriber_;
    const std::unique_ptr<WakeUps> wake_ups_;
    MemoryRunTable runs_{*table_, clock_.database};
    std::atomic<bool> reached_ = false;
};

}  // namespace caslock::store
