// LockStore::read() and LockStore::write() in SQL, for one name or a batch.
#pragma once

#include "store/connection/executor.hpp"

namespace caslock::store {

std::vector<Snapshot> read_rows(Executor& executor, std::span<const std::string_view> names,
                                Access access, Call call);
std::vector<Written> write_rows(Executor& executor, std::span<const Write> writes, Call call);

}  // namespace caslock::store
