#pragma once

#include "engine/misses.hpp"
#include "engine/plan.hpp"

namespace caslock::engine {

/// A kind of statement about one name.
enum class Action {
    none,
    read,   ///< For a plan.
    watch,  ///< A read for watchers, which no write depends on.
    write,
    explain_miss,
    disconnect,
    read_claimed,  ///< Of no one name.
    wait,          ///< On a wake-up lock. This and the next are not the Writer's.
    give_up,
};

/// The one statement that a name has in flight, and what has kept its last writes from landing.
///
/// A write *misses* if it changes no row: another client wrote first, or a transaction has locked
/// the row. A statement *fails* if it ends in an error. A write that fails after it was sent is *in
/// doubt*: it may have landed, or may land yet.
class Writer {
public:
    Writer(std::string_view name, const Context& context) : name_{name}, context_{context} {}

    struct Sent {
        Action action{};
        std::unique_ptr<Plan> plan{};  ///< Of a write.
    };

    [[nodiscard]] bool in_flight() const { return sent_.action != Action::none; }
    [[nodiscard]] bool may_send(Instant now) const { return !in_flight() && now >= paused_until_; }
    [[nodiscard]] Instant sent_at() const { return sent_at_; }
    /// Starts a try, which may turn out to need no statement.
    void begin(Instant now);
    void send(Action action) { sent_ = {action}; }
    void send(Plan plan);
    /// Ends the flight.
    Sent take_sent();

    /// What must be sent next, whatever is pending.
    [[nodiscard]] Action follow_up() const { return follow_up_; }
    void follow_with(Action action) { follow_up_ = action; }
    [[nodiscard]] Instant paused_until() const { return paused_until_; }
    void pause_until(Instant end) { paused_until_ = end; }
    void resume() { paused_until_ = {}; }

    /// Whether a write may go with no reading. Not after such a guess has just missed.
    [[nodiscard]] bool may_guess() const { return !guess_missed_; }
    void skip_guess() { guess_missed_ = true; }

    /// The plan has come true.
    void on_success();
    /// A swap has landed, and so has defeated every earlier swap.
    void on_swapped();

    struct Miss {
        bool locked;  ///< It is the second in a row that no other write explains.
        bool fenced;  ///< An expired hold's row has stayed locked, so the lock counts as busy.
        bool slow;    ///< Writes have missed for longer than a call may take.
        Duration took;
    };
    /// For a plan that was made from `cached`. `conflict` says that it needed a swap.
    Miss on_miss(const Plan& plan, const CachedRow& cached, bool conflict, Instant now);
    /// The step to pause for after that. A write that `must_win` pauses far less than a newcomer's.
    [[nodiscard]] Duration pause_after(const Miss& miss, bool must_win, Instant now) const;
    /// The database knows of no other cause of the misses than a transaction.
    void on_miss_explained(Instant now);
    /// Returns false if it only names the cause of the misses, and so ends no call.
    bool on_failure(const Sent& sent, const Failure& failure, Instant now);
    /// Whatever was under way may have been sent, and its reply will not come.
    void forget_flight(Instant now);

    [[nodiscard]] const Misses& misses() const { return misses_; }
    void on_reserved() { misses_.reserve(sent_at_); }
    /// Conflicts and reservations change the row sooner than this takes to become true.
    [[nodiscard]] bool row_seems_locked() const;
    /// Whether nothing but other clients' writes is in the way.
    [[nodiscard]] bool healthy() const;
    /// Until when a write in doubt may land. It may commit later still.
    [[nodiscard]] std::optional<Instant> doubt_until() const { return doubt_until_; }
    /// Rises with each reply that is no failure. See Retries.
    [[nodiscard]] std::uint64_t streak() const { return streak_; }

    /// When to give up on a caller whose time ends at `limit`, and what to tell it.
    [[nodiscard]] Instant overdue_at(Instant limit) const;
    [[nodiscard]] Failure last_setback() const;

private:
    enum class Setback { none, miss, obstacle, failure };

    const std::string_view name_;
    const Context& context_;

    Sent sent_;
    Instant sent_at_;
    Action follow_up_ = Action::none;
    Instant paused_until_;
    bool guess_missed_ = false;

    Setback setback_ = Setback::none;
    std::string cause_;  // Of an obstacle or a failure.
    Misses misses_;
    std::optional<Instant> explained_at_;
    std::optional<Instant> doubt_until_;
    std::uint64_t streak_ = 0;
};

}  // namespace caslock::engine
