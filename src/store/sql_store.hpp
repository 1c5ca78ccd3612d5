#pragma once

#include "store/batcher.hpp"
#include "store/listener.hpp"
#include "store/schema.hpp"

#include <atomic>

namespace caslock::store {

/// The Store over SOCI, for every database.
class SqlStore final : public Store {
public:
    SqlStore(std::shared_ptr<const Database> database, Schema schema, const ClientOptions& options,
             Hooks hooks);

    std::vector<Outcome> apply(Fast what, std::span<const Step> steps, Call call) override;
    Snapshot read(std::string_view name, Call call) override;
    void create(std::string_view name, Call call) override;
    bool enqueue(std::string_view name, const rules::Waiter& waiter, Time latest,
                 Call call) override;
    std::optional<std::size_t> position(std::string_view name, std::string_view id,
                                        Call call) override;
    std::optional<Token> take_turn(const Step& step, Call call) override;
    bool reserve(std::string_view name, Duration duration, Call call) override;
    bool swap(std::int64_t version, const rules::Row& next, Time reserved_until,
              Durability durability, std::string_view wake, Call call) override;
    std::vector<Snapshot> claimed(Call call) override;
    std::optional<Window> window(std::string_view prefix, const Window* previous,
                                 Call call) override;
    std::vector<Snapshot> scan(const Window& window, Call call) override;
    std::size_t purge(const Window& window, Duration retention, bool dry_run, Call call) override;
    void init(Call call) override;
    Snapshot fence(soci::session& sql, std::string_view name) override;
    bool listen() override { return listener_ && listener_->want(); }
    [[nodiscard]] bool reached() const override { return reached_; }
    [[nodiscard]] bool single_writer() const override { return database_->embedded(); }
    [[nodiscard]] std::string describe() const override { return database_->describe(); }
    void close() override;

private:
    template <class Work>
    auto with_connection(Call call, Work work, Need need = Need::table);
    void prepare(Connection& connection, Need need, Instant deadline);
    [[noreturn]] void raise(const Failure& failure) const;
    std::vector<Outcome> send(Fast what, std::span<const Step> steps, Call call);
    std::vector<Snapshot> select(Op op, const Parameters& parameters, Call call);

    const std::shared_ptr<const Database> database_;
    const Schema schema_;
    const Hooks hooks_;
    std::atomic<bool> reached_ = false;
    std::optional<Watchdog> watchdog_{std::in_place};
    Pool pool_;
    Batcher batcher_;
    std::optional<Listener> listener_;
};

}  // namespace caslock::store
