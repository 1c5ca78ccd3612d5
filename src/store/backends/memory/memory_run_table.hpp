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
    Runs read(std::string_view name, Access access, Call call) override;
    std::vector<LastSuccess> last_successes(std::string_view prefix, std::size_t limit,
                                            Call call) override;

private:
    /// Throws during an outage.
    std::unique_lock<std::mutex> enter();
    /// Null if the name has none.
    std::vector<RunRow>* find(std::string_view name);

    MemoryTable& table_;
    const std::function<Time()> clock_;
};

}  // namespace caslock::store
