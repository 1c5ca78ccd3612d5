#include "store/backends/memory/memory_run_table.hpp"

namespace caslock::store {
namespace {

// One of zeros if there is none.
RunRow last_success_among(const std::vector<RunRow>& runs) {
    const auto found = std::ranges::find(runs, RunOutcome::succeeded, &RunRow::outcome);
    return found == runs.end() ? RunRow{} : *found;
}

}  // namespace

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
    runs.insert(place, {std::string{run.name}, run.token, std::string{run.owner}, run.lease,
                        now - run.since_start,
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

void MemoryRunTable::remark(std::string_view name, Token token, RunRemark what,
                            std::string_view text, Call /*call*/) {
    const auto lock = enter();
    for (auto& row : table_.runs_[std::string{name}]) {
        if (row.token == token) (what == RunRemark::reason ? row.reason : row.revoked_by) = text;
    }
}

RunCount MemoryRunTable::count(std::string_view name, Token own, Call /*call*/) {
    const auto lock = enter();
    const auto& runs = table_.runs_[std::string{name}];
    const auto row = std::ranges::find(runs, own, &RunRow::token);
    return {runs.size() > max_recorded_runs ? runs[max_recorded_runs].token : 0,
            last_success_among(runs).token,
            row != runs.end() && row->outcome != RunOutcome::running};
}

Runs MemoryRunTable::read(const RunsOptions& options, Call /*call*/) {
    const auto lock = enter();
    const auto now = clock_();
    std::vector<RunRow> found;
    for (const auto& [name, runs] : table_.runs_) {
        if (options.name ? name != *options.name : !name.starts_with(options.prefix)) continue;
        for (const auto& row : runs) {
            const bool recent =
                row.outcome == RunOutcome::running || now - row.ended_at <= options.since;
            if (recent && !(options.failed && row.outcome == RunOutcome::succeeded))
                found.push_back(row);
        }
    }
    if (!options.name) std::ranges::stable_sort(found, std::greater{}, &RunRow::started_at);
    found.resize(std::min(found.size(), options.limit));
    return {std::move(found), now};
}

std::vector<RunSummary> MemoryRunTable::summaries(std::string_view prefix, std::string_view first,
                                                  std::size_t limit, Call /*call*/) {
    const auto lock = enter();
    std::vector<RunSummary> found;
    for (const auto& [name, runs] : table_.runs_) {
        if (name < first || !name.starts_with(prefix) || runs.empty() || found.size() == limit)
            continue;
        const auto success = last_success_among(runs);
        found.push_back({runs.front(), success.token, success.started_at, success.ended_at});
    }
    return found;
}

Pruned MemoryRunTable::prune(const Pruning& pruning, std::string_view /*first*/, Call /*call*/) {
    const auto lock = enter();
    const auto cutoff = clock_() - pruning.age;
    std::size_t count = 0;
    for (auto& [name, runs] : table_.runs_) {
        if (!name.starts_with(pruning.prefix)) continue;
        const auto success = last_success_among(runs).token;
        const auto last = success == 0 ? 0 : std::ranges::max(runs, {}, &RunRow::token).token;
        const auto is_old = [&](const RunRow& row) {
            return std::max(row.started_at, row.ended_at) < cutoff && row.token != success &&
                   row.token != last &&
                   (row.outcome != RunOutcome::running || row.token < pruning.oldest_hold);
        };
        count += static_cast<std::size_t>(std::ranges::count_if(runs, is_old));
        if (!pruning.dry_run) std::erase_if(runs, is_old);
    }
    return {count};
}

}  // namespace caslock::store
