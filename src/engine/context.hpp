#pragma once

#include "engine/name_predictor.hpp"
#include "engine/waiters.hpp"

#include <random>
#include <unordered_map>

namespace caslock::engine {

struct Settings {
    std::string tag{};       ///< With which the ids of this client begin.
    std::string table{};     ///< For messages.
    std::string database{};  ///< For messages.
    Duration timeout{};
    Duration outage_limit{};
    std::size_t max_statements{};  ///< At once. At least 2, since one is kept for renewals.
    bool may_rest{};               ///< Whether connections cost the server anything.
    bool wakes{};                  ///< Whether to use wake-up locks.
    bool wants_events{};
    std::uint32_t seed{};
};

/// What the engine has for its callers. Whoever drives the engine empties it after each event.
struct Outbox {
    std::vector<Event> events{};
    /// For watchers. They do not block, and must be called in order.
    std::vector<std::function<void()>> notices{};
    /// They may call the engine again.
    std::vector<std::function<void()>> answers{};
    /// Whose loss_signal() is to be stopped.
    std::vector<HoldPtr> losses{};

    [[nodiscard]] bool empty() const {
        return events.empty() && notices.empty() && answers.empty() && losses.empty();
    }
};

/// What the state machines of one client share.
class Context {
public:
    explicit Context(Settings given) : settings{std::move(given)}, random_{settings.seed} {}

    const Settings settings;
    Outbox outbox;

    /// Every waiter, by its id.
    std::unordered_map<std::string_view, WaiterPtr> waiters;
    /// Those whose owners hold other locks, by owner.
    std::multimap<std::string_view, WaiterPtr> holders_waiting;
    /// How many holds are renewed in the background, by usable lease.
    std::map<Duration, std::size_t> leases;

    store::Traits traits;
    NamePredictor names;
    Duration round_trip{};  ///< Of the last read.
    std::size_t wake_up_locks = 0;
    Instant several_names_at = Instant::min();  ///< When it last had more than one.
    std::string contended;         ///< The name that it was last granted from a queue; or empty.
    Duration last_hold = forever;  ///< How long the last one lasted.
    bool closing = false;
    bool holder_began_wait = false;  ///< Since the last look for deadlocks.
    Instant last_write_at;           ///< Of any that did not miss.
    Instant last_failure_at;         ///< Of any statement.
    Instant gave_up_at = Instant::min();

    [[nodiscard]] Duration brief() const { return std::min(settings.timeout, brief_try); }
    /// See store::Call.
    [[nodiscard]] Duration window() const {
        return std::min(settings.timeout, brief_try + round_trip);
    }
    /// A reply can only have been lost if the database has ever answered.
    [[nodiscard]] RetryPolicy retry_policy(const Backoff& backoff, Instant patience) const {
        return {backoff, patience, brief(), traits.reached};
    }
    /// For a statement on the connection that every lease of the client counts on.
    [[nodiscard]] Duration renewal_time_limit() const {
        return leases.empty() ? forever : statement_limit_for(leases.begin()->first);
    }
    /// Whether no name needs a connection for a lease or a deadlock.
    [[nodiscard]] bool may_rest() const {
        return settings.may_rest && leases.empty() && holders_waiting.empty();
    }
    /// Each may block a connection. One is left for renewals, and one for all the rest.
    [[nodiscard]] bool has_room_for_wake_up() const {
        return settings.wakes && wake_up_locks + 2 < settings.max_statements;
    }
    [[nodiscard]] bool has_one_name(Instant now) const {
        return several_names_at < now - brief_try;
    }
    [[nodiscard]] bool expects_no_row(std::string_view name) const {
        return traits.may_guess_missing && names.is_new(name);
    }
    [[nodiscard]] bool is_ours(const rules::Claim& claim) const {
        return rules::client_tag(claim.id) == settings.tag;
    }
    /// The same, as a predicate.
    [[nodiscard]] auto ours() const {
        return [this](const rules::Claim& claim) { return is_ours(claim); };
    }
    /// Somewhere in the upper half of `step`.
    Duration jitter(Duration step);

    void learn(store::Traits told);
    void add(const WaiterPtr& waiter);
    void remove(const Waiter& waiter);
    void add(const Hold& hold);
    void remove(const Hold& hold);

    void report(EventKind kind, std::string_view name, Token token, Duration duration,
                std::string_view detail = {});
    /// Who stops the signal of a lost hold, and so runs its callbacks.
    enum class Signal { by_runtime, by_caller };
    /// Does nothing unless the hold is newly lost.
    void report_loss(const HoldPtr& hold, Signal signal, Instant now);

private:
    std::minstd_rand random_;
};

}  // namespace caslock::engine
