#pragma once

#include "store/connection/executor.hpp"
#include "store/run_table.hpp"

namespace caslock::store {

/// It sends one statement at a time, so that a table of runs that is locked takes one connection
/// at most from the locks.
class SqlRunTable final : public RunTable {
public:
    SqlRunTable(Executor& executor, const Dialect& dialect)
        : executor_{executor}, asks_first_{dialect.replace({Op::has_runs}).has_value()} {}

    void init(Call call) override;
    bool insert(const RunReport& run, Call call) override;
    bool end(const RunReport& run, Call call) override;
    void trim(std::string_view name, Token first, Token success, Call call) override;
    void remark(std::string_view name, Token token, RunRemark what, std::string_view text,
                Call call) override;
    RunCount count(std::string_view name, Token own, Call call) override;
    Runs read(const RunsOptions& options, Call call) override;
    std::vector<RunSummary> summaries(std::string_view prefix, std::string_view first,
                                      std::size_t limit, Call call) override;
    Pruned prune(const Pruning& pruning, std::string_view first, Call call) override;

private:
    class Turn;

    Result send(Op op, const Parameters& parameters, Access access, Call call);

    Executor& executor_;
    bool asks_first_;  // Guarded by the turn.
    std::mutex mutex_;
    std::condition_variable turn_ended_;
    bool in_turn_ = false;
};

}  // namespace caslock::store
