// The library's calls, with all that they answer written to the history.
#pragma once

#include "../board.hpp"
#include "../dice.hpp"

#include <caslock/admin.hpp>

#include "support/database.hpp"

namespace caslock::faults {

/// A lock and its record.
struct Held {
    Lock lock;
    Hold* record{};

    /// Records what the lock says of itself now, and returns whether it is held.
    bool watch() const;
};

/// One thread of a worker.
class Actor {
public:
    Actor(Board& board, std::size_t worker, Client& client, Duration timeout, Dice dice);

    [[nodiscard]] Board& board() const { return board_; }
    [[nodiscard]] std::size_t worker() const { return worker_; }
    [[nodiscard]] Client& client() const { return client_; }
    [[nodiscard]] Admin admin() const { return Admin{client_}; }
    [[nodiscard]] Dice& dice() { return dice_; }

    /// All of the names, or none if they are busy or the call fails.
    std::vector<Held> take(Locker& locker, const std::vector<std::string>& names,
                           AcquireOptions options);
    std::optional<Held> take(const std::string& name, const AcquireOptions& options);
    /// A name that nobody has ever asked for, which therefore cannot be busy.
    std::optional<Held> take_new(const AcquireOptions& options);
    /// Takes a detached hold, and releases it after `stay`. Returns whether it was granted.
    bool hold_detached(const std::string& name, Duration lease, Duration stay);

    void renew(const Held& held);
    void keep_for(const Held& held, Duration duration);
    void release(Held& held);

    /// Runs calls of the library that concern `names` names and may wait for `wait`. Returns
    /// whether they succeeded.
    bool call(std::string_view name, const std::function<void()>& body, std::size_t names = 1,
              Duration wait = {});
    /// Runs SQL of the application's, which a fault may break. Returns whether it succeeded.
    bool with_sql(const std::function<void(test::Sql&)>& body);

private:
    Held record(Lock lock, const AcquireOptions& options, Instant asked);

    Board& board_;
    std::size_t worker_;
    Client& client_;
    Duration timeout_;
    Dice dice_;
    std::optional<test::Sql> sql_;
};

}  // namespace caslock::faults
