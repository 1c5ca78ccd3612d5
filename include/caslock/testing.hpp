// For unit tests of code that takes locks.
//
//     caslock::MemoryDatabase database;
//     Scheduler scheduler{database.url()};  // your code, which makes a Client
//     scheduler.start();
//     database.force_loss("billing.nightly");
#pragma once

#include <caslock/export.hpp>

#include <memory>
#include <string>
#include <string_view>

namespace caslock {

/// A database in the memory of this process, and the faults that a test can cause in it. Clients
/// use the same code on it as on a server. A fence checks the hold, but does not prolong it to the
/// commit. Thread-safe.
class CASLOCK_API MemoryDatabase {
public:
    /// A new one, which no other test shares.
    MemoryDatabase();
    /// The one that Clients reach with this URL: memory: or memory:NAME.
    explicit MemoryDatabase(std::string url);

    [[nodiscard]] const std::string& url() const noexcept;

    /// Frees the lock by force, in whichever table. When this returns, held() is false for all who
    /// held it; their lost() is stopped a moment later. Returns false if nobody held it.
    bool force_loss(std::string_view name) const;

    /// In an outage every call to the database fails as `unavailable`. Leases go on running out.
    void begin_outage() const;
    void end_outage() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

}  // namespace caslock
