#include "api/access.hpp"
#include "base/text.hpp"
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

store::FencedGrant fenced(const engine::Grant& grant) {
    return {grant.name, grant.id, grant.token, grant.mode};
}

}  // namespace

std::string Lock::fence_sql() const {
    const auto ownership = Access::held(*this);
    return ownership->core->runtime.store().fence_sql(fenced(ownership->hold->grant));
}

void fence(soci::session& sql, const Lock& lock) {
    const auto ownership = Access::held(lock);
    const auto& grant = ownership->hold->grant;
    auto& store = ownership->core->runtime.store();
    if (!store.single_writer()) let_overdue_renewal_through(*ownership->hold);

    const auto is_held = [&](const Snapshot& seen) {
        return rules::status_of(seen.row, seen.now, grant.id) == rules::GrantStatus::held;
    };
    auto seen = store.fence(sql, fenced(grant));
    if (!is_held(seen) && store.traits().several_writers) {
        // Our own sessions never lag.
        seen = ownership->core->call_store(grant.name, [&](store::Store& own, Call call) {
            return own.read_one(grant.name, store::Access::write, call);
        });
        if (is_held(seen)) {
            fail(ErrorKind::unavailable,
                 "this transaction does not yet see the lock {} as held, as on a node that lags: "
                 "roll back, and run it again",
                 quote(grant.name));
        }
    }
    // The session may be on another database, or see an old snapshot: so this ends the
    // transaction, but only a renewal ends the hold.
    if (!is_held(seen)) throw lost_error(grant.name, engine::explain_loss(grant, seen));
    // The lease may have ended before the row was locked, and an SQL session's grant leaves no
    // trace in the row.
    Access::held(lock);
}

}  // namespace caslock
