#pragma once

#include "base/thread.hpp"
#include "client/keeper.hpp"
#include "client/owner.hpp"
#include "client/sweeper.hpp"

#include <caslock/caslock.hpp>

namespace caslock::detail {

/// What a Client is made of. Its locks and sessions share it, so it may outlive close().
class Core {
public:
    /// In the child of a fork the result is never destroyed.
    static std::shared_ptr<Core> make(std::string_view url, ClientOptions options);

    /// Keeps close() from ending the store under a call. No user's callback may run during one.
    class Visit {
    public:
        /// Throws `invalid` after a fork, and `cancelled` after close().
        explicit Visit(Core& core);
        Visit(const Visit&) = delete;
        ~Visit();

    private:
        Core& core_;
    };

    [[nodiscard]] bool forked() const { return birthplace_.forked(); }
    [[nodiscard]] std::stop_token closing() const { return closing_.get_token(); }
    void close();

    const ClientOptions options;
    Reporter reporter;
    Table table;
    Keeper keeper;
    Sweeper sweeper{table};
    ThreadOwners thread_owners;

private:
    Core(std::string_view url, ClientOptions checked);
    void reap_until_closed();

    const Birthplace birthplace_;
    std::stop_source closing_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t visits_ = 0;
    bool closed_ = false;                    // To new calls.
    std::optional<std::thread::id> closer_;  // While it is at work.
    std::thread reaper_;
};

/// The library's way into its public classes.
struct Access {
    /// Throws `invalid` if it was moved from.
    static const std::shared_ptr<Core>& core(const Locker& locker);
    static std::shared_ptr<Core> core_if_any(const Locker& locker) { return locker.core_; }
    static const std::shared_ptr<Owner>& owner(const Locker& locker) { return locker.owner_; }
    static Lock make_lock(std::shared_ptr<Hold> hold) { return Lock{std::move(hold)}; }
    /// Throws `lost` unless the lock is held.
    static Hold& held(const Lock& lock);
    /// Releases a lock that its caller was never given, without its minimum hold.
    static void give_back(Lock& lock) noexcept;
};

}  // namespace caslock::detail
