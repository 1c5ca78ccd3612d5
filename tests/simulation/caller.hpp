#pragma once

#include "simulation/client.hpp"

namespace caslock::simulation {

/// Calls one client's engine as src/api does, and records each call and its answer. Use it only in
/// an action of that client. Like the API, it refuses new calls once the client is closed.
class Caller {
public:
    using OnAnswer = std::function<void(Acquisition&)>;

    Caller(World& world, Client& client) : world_{world}, client_{client} {}

    /// Gives the request an id and the end of its wait. Returns null if it was refused.
    Acquisition* acquire(engine::Request request, Duration wait, const Acquisition* outer,
                         OnAnswer on_answer) const;
    void cancel(const Acquisition& waiter) const;

    void renew(Acquisition& held) const;
    void keep_for(Acquisition& held, Duration duration) const;
    void release(Acquisition& held) const;
    void give_back(Acquisition& held) const;

    void revoke(const std::string& name) const;
    void reap(const std::string& name, Duration held_longer) const;

    /// Returns null if it was refused.
    Watcher* watch(const std::string& name) const;
    void unwatch(Watcher& watcher) const;

    void close() const;

private:
    Call& begin_call(std::string what, Duration wait) const;
    /// Returns what records the task's answer, and then runs `on_success` unless it failed.
    engine::OnDone begin_task(std::string what, Acquisition* held, Action on_success = {}) const;
    [[nodiscard]] bool may_use(const Acquisition& held) const;
    void let_go(Acquisition& held) const;
    void start_release(Acquisition& held) const;
    void release_all_once_calls_end() const;

    World& world_;
    Client& client_;
};

}  // namespace caslock::simulation
