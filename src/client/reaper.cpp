#include "client/reaper.hpp"

#include "client/inspect.hpp"
#include "rules/revoke.hpp"

namespace caslock::detail {
namespace {

// A row that stays locked is fenced, and one that keeps changing has others to look after it.
constexpr int tries_per_row = 8;

struct Pass {
    Core& core;
    const ReapOptions& options;
    const std::function<void(const Reaped&)>& report;
    ReapSummary summary{};

    // The write is conditional on the version, so a hold that was just renewed is never freed.
    rules::Reaping reap_row(Snapshot& seen, Call call) {
        Pauses pauses{holder_contention};
        Race race;
        for (int tries = 0; tries < tries_per_row; ++tries) {
            auto next = seen.row;
            auto reaping = rules::reap(next, seen.now, options.held_longer);
            const auto durability =
                reaping.revoked.empty() ? Durability::relaxed : Durability::full;
            if (options.dry_run) return reaping;
            if (core.table.commit(seen, next, durability, race, call)) {
                tell_own_holds(reaping, next, seen.now);
                return reaping;
            }
            std::this_thread::sleep_for(pauses.next());
            seen = core.table.read(next.name, race, call);
        }
        return {};
    }

    void tell_own_holds(const rules::Reaping& reaping, const rules::Row& row, Time time) const {
        std::vector<rules::Grant> revoked;
        for (const auto& before : reaping.revoked) {
            if (const auto* grant = rules::find_grant(row, before.id)) revoked.push_back(*grant);
        }
        core.keeper.notice_revoked(revoked, time);
    }

    void visit(Snapshot seen) {
        if (!seen.damage.empty()) {
            ++summary.damaged;
            return;
        }
        const auto reaping = visit_table(core, std::string{seen.row.name},
                                         [&](Call call, bool) { return reap_row(seen, call); });
        summary.freed += tell(seen, ReapAction::freed, reaping.freed);
        summary.revoked += tell(seen, ReapAction::revoked, reaping.revoked);
    }

    std::size_t tell(const Snapshot& seen, ReapAction action,
                     const std::vector<rules::Grant>& grants) const {
        for (const auto& grant : grants) {
            if (report) report({seen.row.name, action, to_hold_info(grant, seen.now), seen.now});
        }
        return grants.size();
    }
};

}  // namespace

ReapSummary reap(Core& core, const ReapOptions& options,
                 const std::function<void(const Reaped&)>& report) {
    Pass pass{core, options, report};
    for_each_window(core, options.prefix, [&](const auto& window, const auto& rows) {
        if (options.cancel.stop_requested()) return false;
        for (const auto& seen : rows) pass.visit(seen);
        pass.summary.deleted += visit_table(core, {}, [&](Call call, bool /*in_doubt*/) {
            return core.table.store().purge(window, options.retention, options.dry_run, call);
        });
        return true;
    });
    return pass.summary;
}

}  // namespace caslock::detail
