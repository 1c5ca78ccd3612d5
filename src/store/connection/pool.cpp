#include "store/connection/pool.hpp"

#include "store/connection/connect_attempt.hpp"
#include "store/connection/fork_guard.hpp"

#include <utility>

namespace caslock::store {

namespace {

// How long close() waits for connect attempts.
constexpr Duration attempts_close_timeout = std::chrono::milliseconds{100};

bool has_slot(const PoolState& pool, Priority priority) {
    return !pool.paused && pool.slots_taken < pool.size &&
           (priority == Priority::renewal || pool.ordinary_slots + 1 < pool.size);
}

void take_slot(PoolState& pool, Priority priority) {
    ++pool.slots_taken;
    if (priority == Priority::ordinary) ++pool.ordinary_slots;
}

void free_slot(PoolState& pool, Priority priority) {
    --pool.slots_taken;
    if (priority == Priority::ordinary) --pool.ordinary_slots;
    pool.notify();
}

// Renewals skip the queue. Others give up early: in a long queue each would be served just before
// its deadline, and a call that is aborted costs the connections.
bool await_slot(PoolState& pool, std::unique_lock<std::mutex>& lock, Call call) {
    const auto ready = [&] { return pool.closed || has_slot(pool, call.priority); };
    const auto give_up = call.deadline - (call.deadline - detail::now()) / 4;
    const bool in_time = call.priority == Priority::renewal
                             ? detail::wait_until(pool.changed, lock, call.deadline, ready)
                             : pool.slot_queue.wait_until(lock, give_up, ready);
    return in_time && !pool.closed;
}

// A caller's place in PoolState::connection_queue. When the server allows no more connections, a
// thread that has just returned one would otherwise take it again and again.
class QueuePlace {
public:
    QueuePlace(PoolState& pool, Priority priority) : pool_{pool} {
        auto& queue = pool.connection_queue;
        const auto before = priority == Priority::renewal
                                ? std::ranges::find(queue, Priority::ordinary)
                                : queue.end();
        place_ = queue.insert(before, priority);
    }
    QueuePlace(const QueuePlace&) = delete;
    ~QueuePlace() { pool_.connection_queue.erase(place_); }

    [[nodiscard]] bool has_idle_connection() const {
        return std::cmp_less(std::distance(pool_.connection_queue.begin(), place_),
                             pool_.idle.size());
    }

private:
    PoolState& pool_;
    std::list<Priority>::iterator place_;
};

std::unique_ptr<Connection> await_connection(const std::shared_ptr<PoolState>& state,
                                             std::unique_lock<std::mutex>& lock, Call call,
                                             std::string_view wake_up) {
    auto& pool = *state;
    if (pool.idle.size() > pool.connection_queue.size()) return pool.take_idle(wake_up);
    if (pool.database->embedded()) return pool.database->connect();

    const QueuePlace place{pool, call.priority};
    std::shared_ptr<const ConnectAttempt> attempt;
    while (!place.has_idle_connection()) {
        const bool too_late = pool.closed || detail::now() >= call.deadline;
        if (attempt && attempt->fault) {
            if (!pool.shares_after(*attempt->fault) || too_late)
                throw Failure{*attempt->fault, attempt->message};
        }
        if (too_late) throw NoConnection{"no connection in time"};
        // Another caller may have taken the connection that ours made.
        if ((!attempt || attempt->over) && ConnectAttempt::may_start(pool))
            attempt = ConnectAttempt::start(state, call.deadline);
        detail::doze(pool.changed, lock, call.deadline);
    }
    return pool.take_idle(wake_up);
}

bool is_abandoned(const PoolState& pool, const std::string& wake_up) {
    return !wake_up.empty() && !pool.wake_ups.contains(wake_up);
}

}  // namespace

Pool::Pool(std::shared_ptr<const Database> database, PoolOptions options,
           std::function<void()> on_reopened)
    : state_{std::make_shared<PoolState>(std::move(database), options.size)},
      monitor_{*state_, options.idle_timeout, std::move(on_reopened)} {
    if (state_->database->embedded()) ForkGuard::instance().add(*state_);
}

Pool::~Pool() {
    close();
    if (state_->database->embedded()) ForkGuard::instance().remove(*state_);
}

Pool::PooledConnection Pool::borrow(Call call, std::string_view wake_up) {
    auto& pool = *state_;
    std::unique_lock lock{pool.mutex};
    if (!await_slot(pool, lock, call)) {
        throw NoConnection{"no connection came free in time"};
    }
    take_slot(pool, call.priority);
    try {
        auto connection = await_connection(state_, lock, call, wake_up);
        if (!connection->started()) monitor_.start();
        ++pool.in_use;
        return {pool, call, std::move(connection)};
    } catch (...) {
        // An attempt that ends late leaves an idle connection.
        if (!pool.attempts.empty()) monitor_.start();
        free_slot(pool, call.priority);
        throw;
    }
}

void Pool::note_wake_up(Connection& borrowed, std::string_view id) {
    const std::scoped_lock lock{state_->mutex};
    borrowed.wake_up = id;
    state_->wake_ups.emplace(id);
}

bool Pool::abandon_wake_up(const std::string& id) {
    const std::scoped_lock lock{state_->mutex};
    state_->wake_ups.erase(id);
    return std::ranges::count(state_->idle, id, &Connection::wake_up) > 0;
}

void Pool::close_idle() {
    auto& pool = *state_;
    std::unique_lock lock{pool.mutex};
    auto closing = pool.take_all_idle();
    // A fork must wait until a file is closed, but no caller should wait for a server.
    if (!pool.database->embedded()) lock.unlock();
    close_all(std::move(closing));
}

void Pool::close() {
    auto& pool = *state_;
    std::unique_lock lock{pool.mutex};
    if (std::exchange(pool.closed, true)) return;
    pool.notify();
    lock.unlock();
    close_idle();
    monitor_.join();
    lock.lock();
    // The program may be about to unload the drivers.
    detail::wait_until(pool.changed, lock, detail::now() + attempts_close_timeout,
                       [&] { return pool.attempts.empty(); });
}

Pool::PooledConnection::PooledConnection(PoolState& pool, Call call,
                                         std::unique_ptr<Connection> connection)
    : pool_{pool}, call_{call}, connection_{std::move(connection)}, keep_{connection_->started()} {}

bool Pool::PooledConnection::has_abandoned_wake_up() const {
    if (connection_->wake_up.empty()) return false;
    const std::scoped_lock lock{pool_.mutex};
    return is_abandoned(pool_, connection_->wake_up);
}

Pool::PooledConnection::~PooledConnection() {
    std::unique_lock lock{pool_.mutex};
    if (keep_ && !connection_->broken() && !pool_.closed &&
        !is_abandoned(pool_, connection_->wake_up)) {
        pool_.put_idle(std::move(connection_));
    } else {
        // Each idle one would cost a timeout.
        const bool outage = connection_->broken_by_server() && !call_.hurried;
        auto closing = outage ? pool_.take_all_idle() : Connections{};
        for (const auto& connection : closing) connection->abort();
        closing.push_back(std::move(connection_));
        lock.unlock();
        close_all(std::move(closing));
        lock.lock();
    }
    --pool_.in_use;
    free_slot(pool_, call_.priority);
}

}  // namespace caslock::store
