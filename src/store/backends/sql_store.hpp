#pragma once

#include "store/backends/name_predictor.hpp"
#include "store/backends/sql_run_table.hpp"
#include "store/backends/sql_sessions.hpp"
#include "store/connection/executor.hpp"

namespace caslock::store {

/// The Store over SOCI, for every database.
class SqlStore final : public Store {
public:
    SqlStore(std::shared_ptr<const Database> database, Schema::Wanted table,
             const ClientOptions& options, const Hooks& hooks,
             Duration idle_timeout = default_idle_timeout);

    std::vector<Outcome> apply(Fast what, std::span<const Step> steps, Call call) override;
    using Store::read;
    std::vector<Snapshot> read(std::span<const std::string_view> names, Access access,
                               Call call) override;
    void create(std::string_view name, Call call) override;
    std::optional<Time> enqueue(std::string_view name, const rules::Waiter& waiter, Time latest,
                                Call call) override;
    std::optional<std::size_t> position(std::string_view name, std::string_view id,
                                        Call call) override;
    std::optional<Token> take_turn(const Step& step, Call call) override;
    bool reserve(std::string_view name, Duration duration, Call call) override;
    std::optional<std::int64_t> swap(const Swap& swap, Call call) override;
    std::optional<Token> share(std::string_view name, const rules::Grant& grant, Time latest,
                               Durability durability, Call call) override;
    bool amend(const Amendment& amendment, Call call) override;
    bool refresh(std::string_view name, const rules::Waiter& before, const rules::Waiter& after,
                 Call call) override;
    void require_no_obstacle(std::string_view name, Call call) override;
    std::vector<Snapshot> claimed(Call call) override;
    std::optional<Window> window(std::string_view prefix, const Window* previous,
                                 Call call) override;
    std::vector<Snapshot> scan(const Window& window, Call call) override;
    std::vector<Snapshot> sessions(Call call) override { return sessions_.all(call); }
    std::size_t purge(const Window& window, Duration retention, bool dry_run, Call call) override;
    void init(Call call) override;
    void change_functions(FunctionsChange change, Call call) override;
    Location locate(Call call) override;
    Examination examine(Call call) override;
    Snapshot fence(soci::session& sql, const FencedGrant& grant) override;
    [[nodiscard]] std::string fence_sql(const FencedGrant& grant) const override;
    RunTable& runs() override { return runs_; }
    bool listen() override;
    [[nodiscard]] Traits traits() const override { return executor_.traits(); }
    [[nodiscard]] bool reached() const override { return executor_.reached(); }
    [[nodiscard]] bool single_writer() const override { return database_->embedded(); }
    [[nodiscard]] std::string describe() const override { return database_->describe(); }
    void disconnect() override { executor_.disconnect(); }
    void close() override { executor_.close(); }

private:
    std::vector<Snapshot> select(Op op, Parameters parameters, Access access, Call call);

    const std::shared_ptr<const Database> database_;
    Executor executor_;
    NamePredictor predictor_;
    SqlSessions sessions_{executor_, database_->dialect()};
    SqlRunTable runs_{executor_, database_->dialect()};
    const bool may_listen_;
};

}  // namespace caslock::store
