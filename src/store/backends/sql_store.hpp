#pragma once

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

    std::vector<Snapshot> read(std::span<const std::string_view> names, Access access,
                               Call call) override;
    std::vector<Written> write(std::span<const Write> writes, Call call) override;
    void explain_miss(std::string_view name, Call call) override;
    std::vector<Snapshot> claimed(Call call) override;
    std::optional<Window> window(std::string_view prefix, const Window* previous,
                                 Call call) override;
    std::vector<Snapshot> scan(const Window& window, Call call) override;
    std::vector<Snapshot> sessions(Call call) override { return sessions_.all(call); }
    std::size_t purge(const Window& window, Duration retention, bool dry_run, Call call) override;
    void init(Call call) override;
    void change_functions(FunctionsChange change, Call call) override;
    void change_routines(RoutinesChange change, Call call) override;
    Location locate(Call call) override;
    Examination examine(Call call) override;
    Snapshot fence(soci::session& sql, const FencedGrant& grant) override;
    [[nodiscard]] std::string fence_sql(const FencedGrant& grant) const override;
    WakeUps& wake_ups() override { return *wake_ups_; }
    RunTable& runs() override { return runs_; }
    [[nodiscard]] Traits traits() const override { return executor_.traits(); }
    [[nodiscard]] bool single_writer() const override { return database_->embedded(); }
    [[nodiscard]] std::string describe() const override { return database_->describe(); }
    void disconnect() override { executor_.disconnect(); }
    void close() override { executor_.close(); }

private:
    std::vector<Snapshot> select(Op op, Parameters parameters, Access access, Call call);

    const std::shared_ptr<const Database> database_;
    Executor executor_;
    const std::unique_ptr<WakeUps> wake_ups_;
    SqlSessions sessions_{executor_, database_->dialect()};
    SqlRunTable runs_{executor_, database_->dialect()};
};

}  // namespace caslock::store
