#pragma once

#include "engine/engine.hpp"
#include "runtime/event_dispatcher.hpp"
#include "runtime/loss_callback_runner.hpp"
#include "store/store.hpp"

#include <atomic>
#include <set>
#include <thread>

namespace caslock::runtime {

using detail::Instant;

/// Drives an Engine with the real clock, a Store and a few threads. Thread-safe.
///
/// One mutex guards the engine, and is never held during a statement or a user's callback. There is
/// one worker more than there may be statements in flight, so one is always free for the timers.
class Runtime {
public:
    /// Checks the URL, but does not connect.
    Runtime(std::string_view url, const ClientOptions& options);
    Runtime(const Runtime&) = delete;
    ~Runtime() { stop(); }

    [[nodiscard]] const std::string& tag() const { return tag_; }
    [[nodiscard]] std::string new_grant_id() const;
    [[nodiscard]] store::Store& store() const { return *store_; }
    [[nodiscard]] EventDispatcher& events() { return events_; }
    [[nodiscard]] LossCallbackRunner& loss_callbacks() { return loss_callbacks_; }
    /// How long the last statement took.
    [[nodiscard]] Duration last_statement_time() const { return last_statement_time_; }

    /// Must come before an event that needs a statement. Throws `unavailable` if it cannot.
    void start();

    /// Calls `event(engine, now)`, and leaves the statements to the workers. If that throws, the
    /// engine has either answered what it was asked or never will.
    template <class Event>
    void post(const Event& event) {
        drive({}, event, {});
    }

    /// The same, for a caller that will block until it is answered. While nothing else is waiting
    /// to be sent, it runs the statements for `name` itself, which saves two thread switches. None
    /// of them may take past `end`.
    template <class Event>
    void drive(std::string_view name, const Event& event, Instant end = detail::never) {
        std::unique_lock lock{mutex_};
        try {
            event(engine_, detail::now());
        } catch (const std::exception& error) {
            recover(error, lock);
            unlock_and_deliver(lock);
            throw;
        }
        run_own_statements(name, end, lock);
        unlock_and_deliver(lock);
    }

    /// Waits until the engine is idle, and ends the workers and the connections.
    void stop();

private:
    using Guard = std::unique_lock<std::mutex>;

    void work();
    void take_one_step(Guard& lock);
    void recover(const std::exception& error, Guard& lock) noexcept;
    void run_own_statements(std::string_view name, Instant end, Guard& lock);
    void run(const engine::Engine::Sent& sent, Guard& lock);
    void sleep(Instant asked_for, Guard& lock);
    /// Empties the outbox, and leaves what else the engine needs to a worker.
    void unlock_and_deliver(Guard& lock);

    const std::string tag_;
    std::atomic<bool> started_ = false;  // Before the store, whose hooks read it.
    EventDispatcher events_;
    LossCallbackRunner loss_callbacks_;
    const std::unique_ptr<store::Store> store_;
    const std::size_t max_statements_;
    std::atomic<Duration> last_statement_time_{};

    std::mutex mutex_;
    engine::Engine engine_;
    std::vector<std::thread> workers_;
    bool stopping_ = false;
    std::condition_variable work_came_;
    std::multiset<Instant> alarms_;  // When each worker that sleeps with a time limit will wake.
    Instant alarm_asked_for_ = detail::never;  // Of the worker that has just been woken.
};

}  // namespace caslock::runtime
