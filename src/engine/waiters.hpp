// The requests of one client for one name that have not been answered.
#pragma once

#include "engine/retries.hpp"
#include "engine/stuck_hold_revoker.hpp"

namespace caslock::engine {

struct Waiter {
    enum class State {
        arrived,      ///< The next plan decides on it.
        queued,       ///< It has a place in the row's queue.
        overflow,     ///< That queue is full. It joins when there is room.
        backing_off,  ///< It wants no place, and tries again at `ready_at`.
        ended,
    };

    Waiter(Request asked, OnAnswer callback, std::uint64_t its_number, Instant now)
        : request{std::move(asked)},
          on_answer{std::move(callback)},
          number{its_number},
          began{now} {}

    const Request request;
    OnAnswer on_answer;
    Answer answer{};             ///< Once it has ended.
    const std::uint64_t number;  ///< In the order of the requests.
    const Instant began;

    State state = State::arrived;
    Time since{};              ///< Its arrival in the queue, by the database.
    Instant ready_at = began;  ///< A row that was read earlier cannot turn it away.
    int attempts = 0;          ///< From outside the queue.
    int late_grants = 0;
    Duration clock_lag{};  ///< Added to its minimum hold.
    Retries retries{};
    StuckHoldRevoker revoker{};

    bool sent = false;           ///< Some statement has carried its id.
    bool in_flight = false;      ///< The statement under way does.
    bool may_be_in_row = false;  ///< By a write in doubt, or a grant that was not handed out.
    bool announced = false;      ///< As EventKind::waiting.
    bool half_granted = false;   ///< It has had the first of two writes.

    [[nodiscard]] const std::string& id() const { return request.grant.id; }
};

using WaiterPtr = std::shared_ptr<Waiter>;

/// Keeps waiters in the order that each state needs, so that no step has to visit them all.
///
/// The queued ones form runs. A run came in one piece, with no other client's waiter in between,
/// and has one claim in the row.
class Waiters {
public:
    /// The first four are the states.
    enum class List { arrived, queued, overflow, backing_off, by_wait_end, revoking };

    void add(const WaiterPtr& waiter);
    void remove(Waiter& waiter);
    /// To any state but `queued` and `ended`.
    void move(const WaiterPtr& waiter, Waiter::State state, Instant ready_at = {});
    /// At the end of the run that began at `run`. That is a new one if none of it is left.
    void enqueue(const WaiterPtr& waiter, Time since, Time run);
    /// Makes a queued waiter the first of a run. Returns false if it was.
    bool split_run_at(const Waiter& waiter);

    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t run_count() const { return runs_.size(); }
    [[nodiscard]] bool has(List list) const { return first(list) != nullptr; }
    /// Null at the end of the list.
    [[nodiscard]] WaiterPtr first(List list) const;
    [[nodiscard]] WaiterPtr after(List list, const Waiter& waiter) const;
    /// A copy, so that the caller may end them.
    [[nodiscard]] std::vector<WaiterPtr> all() const;
    /// The first waiter of each run, and the run's length.
    [[nodiscard]] std::vector<std::pair<const Waiter*, std::size_t>> runs() const;

private:
    using Key = std::tuple<List, std::int64_t, std::uint64_t>;
    using Lists = std::map<Key, WaiterPtr>;

    static Key key(List list, const Waiter& waiter);
    [[nodiscard]] WaiterPtr at(Lists::const_iterator place, List list) const;
    [[nodiscard]] Lists::const_iterator queued_at(Time since) const;
    void leave_state(const Waiter& waiter);

    Lists lists_;                       // One map, since most names have no waiter.
    std::map<Time, std::size_t> runs_;  // By the arrival of the first.
    Time last_arrival_;
    std::size_t size_ = 0;
};

}  // namespace caslock::engine
