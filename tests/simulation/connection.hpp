#pragma once

#include "engine/statement.hpp"
#include "simulation/world.hpp"
#include "store/backends/memory/memory_store.hpp"

namespace caslock::simulation {

/// The network between one client and the database, with its latency and its faults.
class Connection {
public:
    using OnResponse = std::function<void(engine::Response)>;

    Connection(World& world, const Process& process);

    /// Calls `on_response` once, by the statement's deadline. The statement may arrive after that.
    void send(std::shared_ptr<const engine::Statement> statement, OnResponse on_response);

private:
    struct Exchange;

    Duration draw_latency();
    void execute(const std::shared_ptr<Exchange>& exchange);
    void stall(const std::shared_ptr<Exchange>& exchange, const std::string& name,
               engine::Response response);
    void block(const std::shared_ptr<Exchange>& exchange, const engine::command::Wait& wait);
    void reply(const std::shared_ptr<Exchange>& exchange, engine::Response response);
    void fail_at(TrueTime time, const std::shared_ptr<Exchange>& exchange, const char* why);
    void respond(Exchange& exchange, engine::Response response);

    World& world_;
    const Process& process_;
    const Duration latency_;
    const bool plain_;
    TrueTime store_time_{};  // What the store takes for the client's time.
    store::MemoryStore store_;
    bool reached_ = false;
};

}  // namespace caslock::simulation
