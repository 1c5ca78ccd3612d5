#pragma once

#include "store/backends/memory/memory_table.hpp"

namespace caslock::store {

/// Does to the runs of a MemoryTable what the statements of the same names do.
class MemoryRunTable final : public RunTable {
public:
    MemoryRunTable(MemoryTable& table, std::function<Time()> clock)
        : table_{table}, clock_{std::move(clock)} {}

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
    /// Throws during an outage.
    std::unique_lock<std::mutex> enter();
    /// Null if the name has none.
    std::vector<RunRow>* find(std::string_view name);

    MemoryTable& table_;
    const std::function<Time()> clock_;
};

}  // namespace caslock::store
