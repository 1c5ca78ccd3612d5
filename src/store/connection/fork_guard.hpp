#pragma once

#include "store/connection/pool_state.hpp"

namespace caslock::store {

/// SQLite remembers the file locks of each process. A child that inherited that memory would open
/// the same file without really locking it, so no such connection may be open during a fork. This
/// makes a fork wait for the calls of its pools, and closes their connections.
class ForkGuard {
public:
    static ForkGuard& instance();

    void add(PoolState& pool);
    void remove(PoolState& pool);

private:
    void pause();
    void resume();

    std::mutex mutex_;
    std::set<PoolState*> pools_;
};

}  // namespace caslock::store
