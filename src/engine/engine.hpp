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
#include "engine/dispatcher.hpp"

namespace caslock::engine {

class Engine {
    struct Entry;

public:
    explicit Engine(Settings settings) : context_{std::move(settings)} {}

    // What callers ask for.

    void acquire(Request request, OnAnswer on_answer, Instant now);
    /// Tries different names in one statement that grants all or none, so that two such tries
    /// cannot make each other fail. If they would need more than that, all are answered as busy.
    /// Some may still be granted and others not: after a failure, or if PostgreSQL skips a row.
    void acquire_together(std::vector<std::pair<Request, OnAnswer>> requests, Instant now);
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

    void on_row_changed(const store::Snapshot& seen, Instant now);
    /// Any hold may be gone from the table, so their rows are read.
    void on_reopened(Instant now);
    void on_timer(Instant now);

    /// A statement in flight.
    struct Sent {
        Statement statement;
        std::vector<Entry*> entries;  ///< For each name; none for deadlock detection.
        Dispatcher::Lane lane;
        Instant at;
        std::uint64_t generation;
    };
    void on_response(const Sent& sent, Response response, Instant now);
    /// Call it after any other call has thrown, and again if it throws itself. It fails the calls
    /// under way, and keeps the holds.
    void recover(const Failure& failure, Instant now);

    // What comes out.

    /// Nothing if there is no work, or as many statements are in flight as may be.
    std::optional<Sent> next_statement(Instant now);
    /// Whether that is worth calling.
    [[nodiscard]] bool has_statement() const { return dispatcher_.next_lane().has_value(); }
    /// Whether it is, and only for this name.
    [[nodiscard]] bool has_statement_only_for(std::string_view name) const;
    /// Call it only if that is so. Nothing if the name turns out to need no statement.
    std::optional<Sent> next_statement_for(std::string_view name, Instant now);
    [[nodiscard]] Instant next_timer() const;
    [[nodiscard]] Outbox& outbox() { return context_.outbox; }
    /// Whether nothing is pending, held or in flight.
    [[nodiscard]] bool idle() const { return entries_.empty() && dispatcher_.in_flight() == 0; }

private:
    using Timers = std::multimap<Instant, Entry*>;

    struct Seat : Dispatcher::Seat {
        Entry* entry;
    };

    struct Entry {
        Entry(std::string_view name, Context& context) : machine{name, context} {}

        LockMachine machine;
        Seat seat{{}, this};
        Seat wake_up_seat{{}, this};
        std::optional<Timers::iterator> timer{};
        bool resting = false;
    };

    Entry& entry_of(std::string_view name);
    void add(std::string_view name, Task task);
    /// After each event of a machine. It may erase the entry.
    void update(Entry& entry, Instant now);
    void update_detector(Instant now);
    template <class Event>
    void for_each_entry(const Event& event, Instant now) {
        for (auto next = entries_.begin(); next != entries_.end();) {
            auto& entry = *(next++)->second;
            event(entry);
            update(entry, now);
        }
    }
    std::optional<Sent> take_from(Dispatcher::Lane lane, Instant now);
    void fill(Sent& sent, Instant now);
    void fill_wake_up(Sent& sent, Instant now);
    void on_waits(const rules::Waits& waits, Instant now);

    Context context_;
    Dispatcher dispatcher_{context_};
    DeadlockDetector detector_;
    Dispatcher::Seat detector_seat_;
    std::unordered_map<std::string_view, std::unique_ptr<Entry>> entries_;
    Timers timers_;
    std::size_t resting_count_ = 0;
    std::uint64_t last_number_ = 0;
    std::uint64_t generation_ = 0;  // Rises with each recovery, which forgets what was sent.
};

}  // namespace caslock::engine
