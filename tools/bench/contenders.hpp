// caslock and the locks that it is compared with, behind one interface.
#pragma once

#include "trial.hpp"

#include <caslock/caslock.hpp>

namespace bench {

/// One thread's way to take a lock, one at a time.
class Taker {
public:
    Taker() = default;
    Taker(const Taker&) = delete;
    Taker& operator=(const Taker&) = delete;
    virtual ~Taker() = default;

    /// Waits until the lock is granted.
    virtual void take(const std::string& name) = 0;
    /// Returns false if the lock had been lost.
    [[nodiscard]] virtual bool release() = 0;

    /// Takes and releases. Throws if the lock was lost.
    void cycle(const std::string& name);
};

using Takers = std::vector<std::unique_ptr<Taker>>;
/// Opens the takers for this many threads of one process.
using Contender = std::function<Takers(std::size_t threads)>;

namespace label {
inline constexpr const char* caslock = "caslock";
inline constexpr const char* native = "native lock";
inline constexpr const char* shedlock = "ShedLock's pattern (ours)";
inline constexpr const char* polling = "polling every 100 ms";
inline constexpr const char* etcd = "etcd";
}  // namespace label

/// With the default settings.
caslock::Client open_client(const Table& table);
/// Returns false if the lock had been lost.
bool release(caslock::Lock& lock);

struct Manner {
    caslock::AcquireOptions options{};
    bool by_destructor{};  ///< Or else by release().
};

/// The threads share one Client.
Contender caslock_locks(const Table& table, const Manner& manner = {});
Contender caslock_locks(const std::function<caslock::Client()>& open, const Manner& manner = {});

/// Advisory locks or GET_LOCK, with a connection for each thread.
Contender native_locks(const Database& server);

/// The same with our PostgreSQL functions.
Contender function_locks(const Database& server, const std::string& schema);

/// Our rendering of ShedLock's pattern: two prepared, autocommitted, conditional UPDATEs, with a
/// connection for each thread. A waiter tries again every 90 to 110 ms. On SQLite it syncs as
/// little as caslock does.
Contender shedlock_pattern(const Table& table);

inline constexpr Metric connections{"connections", true};
/// How many clients the server has in this database. NaN for SQLite.
Reading count_connections(const Database& database);
/// The same, on a connection to a server that is already open.
double count_other_clients(Connection& connection, Dialect dialect);

}  // namespace bench
