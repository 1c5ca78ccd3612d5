#pragma once

#include "engine/engine.hpp"
#include "simulation/connection.hpp"

namespace caslock::simulation {

/// One simulated process. It drives its engine as runtime::Runtime does.
class Client {
public:
    Client(World& world, std::size_t number);

    Process process;

    /// Runs `action` in this process: now, at the end of its pause, or never after a crash. Only
    /// such an action may use engine().
    void post(Action action);
    void post_after(Duration delay, Action action);
    [[nodiscard]] engine::Engine& engine() { return engine_; }
    [[nodiscard]] Instant now() const { return process.clock.read(world_.now()); }

    void pause(Duration duration);
    [[nodiscard]] bool idle() const { return process.crashed || engine_.idle(); }

private:
    using SentPtr = std::shared_ptr<const engine::Engine::Sent>;

    void resume();
    void run(const Action& action);
    std::optional<engine::Engine::Sent> next_statement();
    void send(engine::Engine::Sent taken);
    void on_response(const SentPtr& sent, TrueTime sent_at, engine::Response response);
    void deliver();
    void set_timer();

    World& world_;
    const std::size_t max_statements_;
    engine::Engine engine_;
    Connection connection_;
    std::vector<SentPtr> in_flight_;
    std::vector<Action> deferred_;
    TrueTime timer_ = forever;
    bool was_idle_ = true;
};

using Clients = std::deque<Client>;

}  // namespace caslock::simulation
