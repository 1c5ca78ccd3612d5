#include "client/release.hpp"

#include <caslock/soci.hpp>

namespace caslock {
namespace {

using namespace detail;

// Fenced transactions that overlap could keep the row locked until its lease ran out.
void let_overdue_renewal_through(const Hold& hold) {
    const auto end = now() + 100ms;
    while (hold.renewal_due() < now() - 100ms && now() < end) std::this_thread::sleep_for(1ms);
}

}  // namespace

void fence(soci::session& sql, const Lock& lock) {
    auto& hold = Access::held(lock);
    auto& store = hold.core->table.store();
    if (!store.single_writer()) let_overdue_renewal_through(hold);

    const auto seen = store.fence(sql, hold.terms.name);
    // The session may be on another database, or see an old snapshot: so this ends the
    // transaction, but only a renewal ends the hold.
    if (rules::status_of(seen.row, seen.now, hold.terms.id) != rules::GrantStatus::held) {
        fail_lost(hold.terms.name, Keeper::explain(hold.terms, seen));
    }
    Access::held(lock);
}

}  // namespace caslock
