// Ties a lock to the application's own transaction.
#pragma once

#include <caslock/caslock.hpp>

namespace soci {
class session;
}

namespace caslock {

/// Call it last in a transaction on the lock's database, just before the commit. It throws `lost`
/// unless the hold is still valid; roll back then. If it returns, the lock passes to nobody until
/// that transaction ends, however long this process pauses. So stale work cannot commit.
///
///     soci::transaction work{sql};
///     sql << "UPDATE accounts SET ...";
///     caslock::fence(sql, lock);
///     work.commit();
///     lock.release();
///
/// Until the transaction ends the lock's row cannot be written, not even to renew or release it.
/// On SQLite that goes for every name. The call waits as long as any statement of `sql` may. It
/// throws `unavailable` when the transaction must be run again, as when its snapshot is older than
/// the grant, and `invalid` outside a transaction.
CASLOCK_API void fence(soci::session& sql, const Lock& lock);

}  // namespace caslock
