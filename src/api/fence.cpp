#include "api/access.hpp"
#include "engine/loss.hpp"
#include "rules/grant.hpp"

#include <caslock/soci.hpp>

namespace caslock {
namespace {

using namespace detail;

constexpr Duration overdue_renewal_time = 100ms;

// Fenced transactions that overlap could keep the row locked until its lease ran out.
void let_overdue_renewal_through(engine::Hold& hold) {
    const auto end = now() + overdue_renewal_time;
    while (hold.renewal_due(now()) < now() - overdue_renewal_time && now() < end) {
        std::this_thread::sleep_for(1ms);
    }
}

}  // namespace

void fence(soci::session& sql, const Lock& lock) {
    const auto ownership = Access::held(lock);
    const auto& grant = ownership->hold->grant;
    auto& store = ownership->core->runtime.store();
    if (!store.single_writer()) let_overdue_renewal_through(*ownership->hold);

    const auto seen = store.fence(sql, grant.name);
    // The session may be on another database, or see an old snapshot: so this ends the
    // transaction, but only a renewal ends the hold.
    if (rules::status_of(seen.row, seen.now, grant.id) != rules::GrantStatus::held) {
        throw lost_error(grant.name, engine::explain_loss(grant, seen));
    }
    Access::held(lock);
}

}  // namespace caslock
