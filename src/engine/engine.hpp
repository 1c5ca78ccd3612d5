// The client's logic, with no I/O, clock or thread of its own. Events go in with the time.
// Statements, a timer and an Outbox come out. It is not thread-safe.
//
//     engine.acquire(request, on_answer, now);
//     while (auto sent = engine.next_statement(now)) {
//         engine.on_response(*sent, execute(sent->statement), now);  // in any order, at any time
//     }
//     deliver(engine.outbox());
//     // and at engine.next_timer(): engine.on_timer(now)
#pragma once

#include "engine/deadlock_detector.hpp"
#include "engine/lock_machine.hpp"

#include <array>
#include <list>

namespace caslock::engine {

class Engine {
    struct Entry;

public:
    explicit Engine(Settings settings) : context_{std::move(settings)} {}

    // What callers ask for.

    void acquire(Request request, OnAnswer on_answer, Instant now);
    /// Does nothing if that request has been answered.
    void cancel(std::string_view id, Instant now);
    /// The hold says whether these found it lost. The caller then stops its loss_signal().
    void renew(const HoldPtr& hold, OnDone on_done, Instant now);
    void keep_for(const HoldPtr& hold, Duration duration, OnDone on_done, Instant now,
                  IfFenced if_fenced = IfFenced::wait);
    void release(const HoldPtr& hold, OnDone on_done, Instant now,
                 IfFenced if_fenced = IfFenced::wait);
    /// Releases a hold that its caller was never given, without its minimum hold. It answers after
    /// `wait` at the latest.
    void give_back(const HoldPtr& hold, Duration wait, OnDone on_done, Instant now);
    void change(std::string_view name, Rule rule, store::Durability durability, OnDone on_done,
                Instant now);
    /// Returns what unwatch() takes.
    std::uint64_t watch(std::string_view name, OnHolders on_holders, Instant now);
    void unwatch(std::string_view name, std::uint64_t id, Instant now);

    /// Cancels every wait and watch, now and from now on. Work in the background gets a last try.
    void close(Instant now);
    /// Marks every hold as lost, and returns those that are still to be released.
    std::vector<HoldPtr> lose_all(const std::string& why, Instant now);

    // What the database and the clock tell.

    /// A waiter's turn has come. With an empty id, anyone's may have.
    void on_notification(std::string_view id, Instant now);
    void on_row_changed(const store::Snapshot& seen, Instant now);
    /// Any hold may be gone from the table, so their rows are read.
    void on_reopened(Instant now);
    void on_timer(Instant now);

    /// A statement in flight.
    struct Sent {
        Statement statement;
        std::vector<Entry*> entries;  ///< For each step; none for deadlock detection.
        std::size_t queue;
    };
    void on_response(const Sent& sent, Response response, Instant now);

    // What comes out.

    /// Nothing if there is no work, or as many statements are in flight as may be.
    std::optional<Sent> next_statement(Instant now);
    /// Whether that is worth calling.
    [[nodiscard]] bool has_statement(Instant now) const;
    /// Whether it is, and only for this name.
    [[nodiscard]] bool has_statement_only_for(std::string_view name, Instant now) const;
    /// Call it only if that is so. Nothing if the name turns out to need no statement.
    std::optional<Sent> next_statement_for(std::string_view name, Instant now);
    [[nodiscard]] Instant next_timer() const;
    [[nodiscard]] Outbox& outbox() { return context_.outbox; }
    /// Whether nothing is pending, held or in flight.
    [[nodiscard]] bool idle() const { return entries_.empty() && in_flight_ == 0; }

private:
    using Action = LockMachine::Action;
    using Timers = std::multimap<Instant, Entry*>;
    /// Names whose next statements are of one kind, in the order in which they became ready.
    using ReadyQueue = std::list<Entry*>;

    struct Entry {
        LockMachine machine;
        std::optional<Timers::iterator> timer{};
        std::size_t queue = 0;  // Of Action::none when it is in none.
        ReadyQueue::iterator place{};
        bool resting = false;
    };

    // Two for each Action, for renewals and for the rest, and then one for deadlock detection.
    static constexpr std::size_t detector_queue =
        2 * (static_cast<std::size_t>(Action::disconnect) + 1);

    Entry& entry_of(std::string_view name);
    void add(std::string_view name, Task task);
    /// After each event of a machine. It may erase the entry.
    void update(Entry& entry, Instant now);
    [[nodiscard]] bool may_send(std::size_t queue, Instant now) const;
    std::optional<Sent> take_from(std::size_t queue, Instant now);
    void count_in_flight(std::size_t queue, int change);
    void on_waits(const rules::Waits& waits, Instant now);

    Context context_;
    DeadlockDetector detector_;
    std::unordered_map<std::string_view, std::unique_ptr<Entry>> entries_;
    Timers timers_;
    std::array<ReadyQueue, detector_queue> ready_;
    std::size_t ready_count_ = 0;
    std::size_t last_queue_ = 0;
    int in_flight_ = 0;
    int ordinary_in_flight_ = 0;
    int batches_in_flight_ = 0;
    std::size_t resting_count_ = 0;
    std::uint64_t last_number_ = 0;
    Instant last_event_at_;
};

}  // namespace caslock::engine
