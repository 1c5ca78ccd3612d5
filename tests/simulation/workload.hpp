#pragma once

#include "simulation/caller.hpp"

namespace caslock::simulation {

/// The programs that use the locks. They do a finite amount of work, all drawn from the seed.
class Workload {
public:
    Workload(World& world, Clients& clients) : world_{world}, clients_{clients} {}

    void start();
    /// Whether every program has made its last call.
    [[nodiscard]] bool done() const;

private:
    /// One owner's use of one lock.
    struct Job {
        engine::Request request;
        Duration wait;
        Duration hold_time;
        bool may_give_up = true;       ///< Whether it may cancel, or give the lock back.
        std::shared_ptr<Job> inner{};  ///< What it does while it holds the lock.
    };

    const std::string& draw_name();
    Client& draw_client();
    bool unusual();
    Job draw_job(const std::string& name);
    Job draw_queueing_job(const std::string& name);

    void add_burst();
    void add_crowd();
    void add_nested_owners();
    void add_long_holds();
    void add_other_calls();
    void add_final_requests();

    /// Runs `action` in `client`, as work that done() waits for.
    void later(Client& client, Duration delay, std::function<void(const Caller&)> action);
    void add(Client& client, Duration delay, Job job);
    void run(Client& client, const Job& job, Acquisition* outer);
    void use(Client& client, const Job& job, Acquisition& held);

    World& world_;
    Random& random_ = world_.random;
    const Scenario& scenario_ = world_.scenario;
    Clients& clients_;
    std::map<const Client*, std::size_t> actions_left_;
};

}  // namespace caslock::simulation
