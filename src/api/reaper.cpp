#include "api/reaper.hpp"

#include "api/inspect.hpp"
#include "rules/revoke.hpp"

namespace caslock::detail {
namespace {

// A row that stays locked is fenced, and one that keeps changing has others to look after it.
constexpr int plans_per_row = 16;
// Some servers wait a second or more for a locked row, each time.
constexpr Duration time_per_row = std::chrono::seconds{2};

struct ReaperPass {
    Core& core;
    const ReapOptions& options;
    const std::function<void(const Reaped&)>& report;
    ReapSummary summary{};

    void visit(const Snapshot& seen) {
        if (!seen.damage.empty()) {
            ++summary.damaged;
            return;
        }
        const auto& name = seen.row.name;
        auto next = seen.row;
        auto time = seen.now;
        auto reaping = rules::reap(next, time, options.held_longer);
        if (!options.dry_run && next.version != seen.row.version) {
            // The write is conditional on the version, so a hold that was just renewed is spared.
            int plans = 0;
            Time end;
            core.change(name,
                        options.held_longer == forever ? store::Durability::relaxed
                                                       : store::Durability::full,
                        [&](rules::Row& row, Time at, bool /*in_doubt*/) {
                            time = at;
                            if (++plans == 1) end = at + time_per_row;
                            reaping = plans <= plans_per_row && at < end
                                          ? rules::reap(row, at, options.held_longer)
                                          : rules::Reaping{};
                        });
        }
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
        for (const auto& seen : rows) pass.visit(seen);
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
