#include "store/backends/memory/memory_run_table.hpp"

namespace caslock::store {

std::unique_lock<std::mutex> MemoryRunTable::enter() {
    std::unique_lock lock{table_.mutex_};
    table_.require_available();
    return lock;
}

std::vector<RunRow>* MemoryRunTable::find(std::string_view name) {
    const auto found = table_.runs_.find(name);
    return found == table_.runs_.end() ? nullptr : &found->second;
}

void MemoryRunTable::init(Call /*call*/) { enter(); }

bool MemoryRunTable::insert(const RunReport& run, Call /*call*/) {
    const auto lock = enter();
    auto& runs = table_.runs_[std::string{run.name}];
    const auto place = std::ranges::lower_bound(runs, run.token, std::greater{}, &RunRow::token);
    if (place != runs.end() && place->token == run.token) return false;
    const auto now = clock_();
    runs.insert(place, {run.token, std::string{run.owner}, run.lease, now - run.since_start,
                        run.outcome == RunOutcome::running ? Time{} : now - run.since_end,
                        run.outcome, run.exit_code});
    return true;
}

bool MemoryRunTable::end(const RunReport& run, Call /*call*/) {
    const auto lock = enter();
    auto* runs = find(run.name);
    if (runs == nullptr) return false;
    const auto row = std::ranges::find(*runs, run.token, &RunRow::token);
    if (row == runs->end() || row->outcome != RunOutcome::running) return false;
    row->ended_at = std::max(row->started_at, clock_() - run.since_end);
    row->outcome = run.outcome;
    row->exit_code = run.exit_code;
    return true;
}

void MemoryRunTable::trim(std::string_view name, Token first, Token success, Call /*call*/) {
    const auto lock = enter();
    if (auto* runs = find(name)) {
        std::erase_if(*runs, [&](const RunRow& row) {
            return row.token < first &&
                   (row.outcome != RunOutcome::succeeded || row.token < success);
        });
    }
}

Runs MemoryRunTable::read(std::string_view name, Access /*access*/, Call /*call*/) {
    const auto lock = enter();
    const auto* runs = find(name);
    return {runs == nullptr ? std::vector<RunRow>{} : *runs, clock_()};
}

std::vector<LastSuccess> MemoryRunTable::last_successes(std::string_view prefix, std::size_t limit,
                                                        Call /*call*/) {
    const auto lock = enter();
    std::vector<LastSuccess> found;
    for (const auto& [name, runs] : table_.runs_) {
        if (!name.starts_with(prefix)) continue;
        auto& last = found.emplace_back(LastSuccess{name}).ended_at;
        for (const auto& row : runs) {
            if (row.outcome == RunOutcome::succeeded && last < row.ended_at) last = row.ended_at;
        }
    }
    std::ranges::stable_sort(found, {}, &LastSuccess::ended_at);
    found.resize(std::min(found.size(), limit));
    return found;
}

}  // namespace caslock::store
