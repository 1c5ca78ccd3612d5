#include "api/reaper.hpp"

#include "api/inspect.hpp"
#include "rules/revoke.hpp"

namespace caslock::detail {
namespace {

// A row that stays locked is fenced, and one that keeps changing has others to look after it.
constexpr int plans_per_row = 16;
// Some servers wait a second or more for a locked row, each time.
constexpr Duration time_per_row = std::chrono::seconds{2};

// On SQLite, other clients wait for each batch.
constexpr std::size_t rows_in_a_batch = 250;

struct ReaperPass {
    Core& core;
    const ReapOptions& options;
    const std::function<void(const Reaped&)>& report;
    ReapSummary summary{};

    struct Found {
        const Snapshot& seen;
        rules::Reaping reaping;
    };

    // Each write is conditional on the version, so a hold that was just renewed is spared.
    void visit(std::span<const Snapshot> rows) {
        std::vector<Found> found;
        std::vector<store::Write> swaps;
        for (const auto& seen : rows) {
            if (!seen.damage.empty()) {
                ++summary.damaged;
                continue;
            }
            auto next = seen.row;
            auto reaping = rules::reap(next, seen.now, options.held_longer);
            if (options.dry_run || next.version == seen.row.version) {
                tell(seen.row.name, seen.now, reaping);
            } else if (!reaping.revoked.empty() || seen.reserved_until > seen.now ||
                       rules::version_leads(next, seen.now)) {
                reap_in_use(seen.row.name);
            } else {
                found.push_back({seen, std::move(reaping)});
                swaps.push_back({seen.row.name, rules::edits::swap(seen.row.version, next)});
            }
        }
        if (swaps.empty()) return;
        const auto written = core.call_store(
            {}, [&](store::Store& store, Call call) { return store.write(swaps, call); });
        for (std::size_t i = 0; const auto& [seen, reaping] : found) {
            written[i++] ? tell(seen.row.name, seen.now, reaping) : reap_in_use(seen.row.name);
        }
    }

    // The engine deals with conflicts and reservations, and tells this client's own holds.
    void reap_in_use(const std::string& name) {
        int plans = 0;
        Time time;
        Time end;
        rules::Reaping reaping;
        core.change(name, durability(), [&](rules::Row& row, Time at, bool /*in_doubt*/) {
            time = at;
            if (++plans == 1) end = at + time_per_row;
            reaping = plans <= plans_per_row && at < end ? rules::reap(row, at, options.held_longer)
                                                         : rules::Reaping{};
        });
        tell(name, time, reaping);
    }

    [[nodiscard]] store::Durability durability() const {
        return options.held_longer == forever ? store::Durability::relaxed
                                              : store::Durability::full;
    }

    void tell(const std::string& name, Time time, const rules::Reaping& reaping) {
        summary.freed += tell(name, time, ReapAction::freed, reaping.freed);
        summary.revoked += tell(name, time, ReapAction::revoked, reaping.revoked);
    }

    [[nodiscard]] std::size_t tell(const std::string& name, Time time, ReapAction action,
                                   const std::vector<rules::Grant>& grants) const {
        for (const auto& grant : grants) {
            if (report) report({name, action, to_hold_info(grant, time), time});
        }
        return grants.size();
    }
};

}  // namespace

ReapSummary reap(Core& core, const ReapOptions& options,
                 const std::function<void(const Reaped&)>& report) {
    ReaperPass pass{core, options, report};
    for_each_window(core, options.prefix, [&](const auto& window, const auto& rows) {
        if (options.cancel.stop_requested()) return false;
        core.for_each_batch(std::span{rows}, rows_in_a_batch, [&](auto some) { pass.visit(some); });
        std::size_t deleted = 0;
        do {
            deleted = core.call_store({}, [&](store::Store& store, Call call) {
                return store.purge(window, options.retention, options.dry_run, call);
            });
            pass.summary.deleted += deleted;
        } while (deleted > 0 && !options.dry_run && !options.cancel.stop_requested());
        return true;
    });
    return pass.summary;
}

}  // namespace caslock::detail
