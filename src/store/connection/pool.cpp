#include "store/connection/pool.hpp"

#include "base/thread.hpp"
#include "store/connection/wait_queue.hpp"

#include <pthread.h>

#include <set>
#include <utility>

namespace caslock::store {

using namespace std::chrono_literals;
using Connections = std::vector<std::unique_ptr<Connection>>;

namespace {

void close_all(Connections&& connections) {
    for (const auto& connection : connections) connection->close();
    connections.clear();
}

}  // namespace

// Threads that are still connecting share this, and may outlive the pool.
struct Pool::Shared : std::enable_shared_from_this<Shared> {
    struct Dial {
        bool over = false;
        std::optional<Fault> fault{};
        std::string message{};
    };

    Shared(std::shared_ptr<const Database> target, std::size_t places)
        : database{std::move(target)}, size{places} {}

    [[nodiscard]] bool has_place(Priority priority) const {
        return !paused && places_taken < size &&
               (priority == Priority::renewal || ordinary_places + 1 < size);
    }

    void take_place(Priority priority) {
        ++places_taken;
        if (priority == Priority::ordinary) ++ordinary_places;
    }

    void leave_place(Priority priority) {
        --places_taken;
        if (priority == Priority::ordinary) --ordinary_places;
        notify();
    }

    void notify() {
        changed.notify_all();
        line.notify();
    }

    // Renewals pass the line. Others leave it early: in a long one each would be served just before
    // its deadline, and a call that is cut off costs the connections.
    bool await_place(std::unique_lock<std::mutex>& lock, Call call) {
        const auto ready = [&] { return closed || has_place(call.priority); };
        const auto give_up = call.deadline - (call.deadline - detail::now()) / 4;
        const bool in_time = call.priority == Priority::renewal
                                 ? detail::wait_until(changed, lock, call.deadline, ready)
                                 : line.wait_until(lock, give_up, ready);
        return in_time && !closed;
    }

    // A dial that seems to hang must not keep others from trying.
    [[nodiscard]] bool may_dial() const {
        const auto promising = std::distance(dials.upper_bound(detail::now()), dials.end());
        return lent + static_cast<std::size_t>(promising) < size && dials.size() < 2 * size;
    }

    // A driver's connect cannot be interrupted, so it gets a thread that can be left behind.
    std::shared_ptr<Dial> dial(Instant deadline) {
        auto attempt = std::make_shared<Dial>();
        const auto overdue = std::min(deadline, detail::now() + 2s);
        detail::start_thread([self = shared_from_this(), attempt, overdue] {
            Connections made;
            Dial result{.over = true};
            try {
                made.push_back(self->database->connect());
            } catch (const Failure& error) {
                result = {true, error.fault, error.what()};
            } catch (const std::exception& error) {
                result = {true, Fault::unavailable, message_of(error)};
            }
            std::unique_lock lock{self->mutex};
            if (made.empty() || self->closed || self->idle.size() + self->lent >= self->size) {
                lock.unlock();
                close_all(std::move(made));
                lock.lock();
            } else {
                self->idle.push_back(std::move(made.front()));
            }
            *attempt = std::move(result);
            self->dials.erase(self->dials.find(overdue));
            self->changed.notify_all();
        }).detach();
        dials.insert(overdue);
        return attempt;
    }

    std::unique_ptr<Connection> obtain(std::unique_lock<std::mutex>& lock, Instant deadline) {
        if (idle.empty() && database->embedded()) return database->connect();
        std::shared_ptr<Dial> attempt;
        while (idle.empty()) {
            if (attempt && attempt->fault) throw Failure{*attempt->fault, attempt->message};
            if (closed || detail::now() >= deadline) {
                throw Failure{Fault::unavailable, "no connection in time"};
            }
            // Another caller may have taken the connection that ours made.
            if ((!attempt || attempt->over) && may_dial()) attempt = dial(deadline);
            detail::doze(changed, lock, deadline);
        }
        auto connection = std::move(idle.back());
        idle.pop_back();
        return connection;
    }

    const std::shared_ptr<const Database> database;
    const std::size_t size;
    std::mutex mutex;
    std::condition_variable changed;
    WaitQueue line;
    Connections idle;
    std::size_t lent = 0;
    std::size_t places_taken = 0;
    std::size_t ordinary_places = 0;
    std::multiset<Instant> dials;  // When each of those under way is overdue.
    bool paused = false;
    bool closed = false;
};

// SQLite remembers the file locks of each process. A child that inherited that memory would open
// the same file without really locking it, so no such connection may be open during a fork.
class Pool::ForkGuard {
public:
    static ForkGuard& instance() {
        static auto* const guard = [] {
            pthread_atfork([] { instance().pause(); }, [] { instance().resume(); },
                           [] {
                               instance().pools_.clear();
                               instance().resume();
                           });
            return new ForkGuard;  // Never destroyed: a fork may come during exit.
        }();
        return *guard;
    }

    void add(Shared& pool) {
        const std::scoped_lock lock{mutex_};
        pools_.insert(&pool);
    }

    void remove(Shared& pool) {
        const std::scoped_lock lock{mutex_};
        pools_.erase(&pool);
    }

private:
    void pause() {
        mutex_.lock();
        for (auto* pool : pools_) {
            std::unique_lock lock{pool->mutex};
            pool->paused = true;
            pool->changed.wait(lock, [&] { return pool->places_taken == 0; });
            close_all(std::exchange(pool->idle, {}));
        }
    }

    void resume() {
        for (auto* pool : pools_) {
            const std::scoped_lock lock{pool->mutex};
            pool->paused = false;
            pool->notify();
        }
        mutex_.unlock();
    }

    std::mutex mutex_;
    std::set<Shared*> pools_;
};

Pool::Pool(std::shared_ptr<const Database> database, std::size_t size)
    : shared_{std::make_shared<Shared>(std::move(database), size)} {
    if (shared_->database->embedded()) ForkGuard::instance().add(*shared_);
}

Pool::~Pool() {
    close();
    if (shared_->database->embedded()) ForkGuard::instance().remove(*shared_);
}

Pool::PooledConnection Pool::borrow(Call call) {
    auto& pool = *shared_;
    std::unique_lock lock{pool.mutex};
    if (!pool.await_place(lock, call)) {
        throw Failure{Fault::unavailable, "no connection came free in time"};
    }
    pool.take_place(call.priority);
    try {
        auto connection = pool.obtain(lock, call.deadline);
        ++pool.lent;
        return {pool, call.priority, std::move(connection)};
    } catch (...) {
        pool.leave_place(call.priority);
        throw;
    }
}

void Pool::close_idle() {
    // Under the mutex, so that a fork waits for it.
    const std::scoped_lock lock{shared_->mutex};
    close_all(std::exchange(shared_->idle, {}));
}

void Pool::close() {
    auto& pool = *shared_;
    std::unique_lock lock{pool.mutex};
    if (std::exchange(pool.closed, true)) return;
    pool.notify();
    // Under the mutex, so that a fork waits for it.
    close_all(std::exchange(pool.idle, {}));
    // The program may be about to unload the drivers.
    detail::wait_until(pool.changed, lock, detail::now() + 100ms,
                       [&] { return pool.dials.empty(); });
}

Pool::PooledConnection::PooledConnection(Shared& pool, Priority priority,
                                         std::unique_ptr<Connection> connection)
    : pool_{pool},
      priority_{priority},
      connection_{std::move(connection)},
      keep_{connection_->started()} {}

Pool::PooledConnection::~PooledConnection() {
    std::unique_lock lock{pool_.mutex};
    if (keep_ && !connection_->broken() && !pool_.closed) {
        pool_.idle.push_back(std::move(connection_));
    } else {
        // What broke this one has most likely broken the idle ones, and each would cost a timeout.
        auto doomed = connection_->broken() ? std::exchange(pool_.idle, {}) : Connections{};
        for (const auto& connection : doomed) connection->abort();
        doomed.push_back(std::move(connection_));
        lock.unlock();
        close_all(std::move(doomed));
        lock.lock();
    }
    --pool_.lent;
    pool_.leave_place(priority_);
}

}  // namespace caslock::store
