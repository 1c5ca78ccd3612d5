#include "simulation/connection.hpp"

#include "runtime/execute.hpp"
#include "simulation/describe.hpp"

namespace caslock::simulation {
namespace {

bool is_write(const engine::Command& command) {
    return std::holds_alternative<engine::command::Write>(command);
}

// With a real retention, a swap that makes a row is void before a row that has come since its
// reading can be purged.
engine::Statement without_outdated_inserts(engine::Statement statement, Time last_purge) {
    auto* batch = std::get_if<engine::command::Write>(&statement.command);
    if (batch == nullptr) return statement;
    for (auto& write : batch->writes) {
        for (auto& [key, value] : write.change.inputs) {
            if (!write.creates || key != "latest") continue;
            const auto read_at =
                rules::from_micros(std::get<std::int64_t>(value)) - min_retention / 2;
            if (read_at <= last_purge) value = 0;
        }
    }
    return statement;
}

// A faulty lock is never taken, or is given up at any time, or never. So is that of a dead client.
class SimulatedWakeUps final : public store::WakeUps {
public:
    explicit SimulatedWakeUps(World& world) : world_{world} {}

    // Connection::block() does the rest.
    void wait(const Wait& wait, const store::Call& /*call*/) override { take(wait.own); }
    void take(const std::string& id) override {
        if (is_faulty()) return;
        world_.wake_up_locks[id];
        if (!is_faulty()) return;
        world_.scheduler.after(world_.random.up_to(1s), [this, id] { world_.give_up_wake_up(id); });
    }
    void give_up(const std::string& id, const store::Call& /*call*/) noexcept override {
        if (!is_faulty()) world_.give_up_wake_up(id);
    }
    void interrupt() override {}

private:
    bool is_faulty() { return world_.draw_fault(world_.scenario.faults.bad_wake_ups); }

    World& world_;
};

}  // namespace

struct Connection::Exchange {
    std::shared_ptr<const engine::Statement> statement;
    OnResponse on_response;
    TrueTime sent_at;
    TrueTime deadline;
    bool failed = false;  ///< Its client gets a failure, whatever the database does.
};

// The store reads the client's clock once before the database's, for when the call was made, and
// once after it, for whether the call has arrived in time.
Connection::Connection(World& world, const Process& process)
    : world_{world},
      process_{process},
      latency_{world.scenario.max_latency / world.random.pick({1, 1, 2, 8})},
      plain_{world.random.percent(world.scenario.plain_percent)},
      store_{world.table,
             {.local = [this] { return process_.clock.read(store_time_); },
              .database = [this] { return database_time(store_time_ = world_.now()); }},
             {},
             std::make_unique<SimulatedWakeUps>(world)} {}

Duration Connection::draw_latency() {
    auto& random = world_.random;
    const auto usual = random.between(latency_ / 2, latency_);
    if (!world_.draw_fault(world_.scenario.faults.delayed)) return usual;
    return usual + random.up_to(random.pick<Duration>({50ms, 400ms, world_.scenario.timeout}));
}

void Connection::send(std::shared_ptr<const engine::Statement> statement, OnResponse on_response) {
    auto& random = world_.random;
    const auto& rates = world_.scenario.faults;
    const auto now = world_.now();
    const auto deadline = std::max(now, process_.clock.reaches(statement->call.deadline));
    const auto exchange = std::make_shared<Exchange>(
        Exchange{std::move(statement), std::move(on_response), now, deadline});
    if (std::holds_alternative<engine::command::Disconnect>(exchange->statement->command)) {
        return world_.scheduler.at(now, [this, exchange] {
            respond(*exchange, {.replies = {{}}, .traits = store_.traits()});
        });
    }

    auto arrival = now + draw_latency();
    if (world_.draw_fault(rates.lost_requests)) {
        return fail_at(random.percent(50) ? deadline : arrival, exchange, "the request was lost");
    }
    if (world_.draw_fault(rates.early_failures)) {
        fail_at(now + random.up_to(latency_), exchange, "the connection broke");
        arrival +=
            random.up_to(random.pick<Duration>({4 * latency_, 100ms, 1200ms, deadline - now}));
    } else if (world_.draw_fault(rates.lost_replies)) {
        fail_at(random.percent(25) ? deadline : arrival + latency_, exchange, "the reply was lost");
    } else if (arrival > deadline) {
        fail_at(deadline, exchange, "the request is late");
    }
    world_.scheduler.at(arrival, [this, exchange] { execute(exchange); });
}

void Connection::execute(const std::shared_ptr<Exchange>& exchange) {
    if (world_.now() < world_.frozen_until) {
        return fail_at(exchange->deadline, exchange, "the database is frozen");
    }
    const auto statement = without_outdated_inserts(*exchange->statement, world_.last_purge);
    store_time_ = exchange->sent_at;
    engine::Response response;
    const auto run = [&] { response = runtime::execute(store_, statement); };
    const auto names = names_in(statement);
    if (!is_write(statement.command) || names.size() > 1 ||
        !world_.draw_fault(world_.scenario.faults.stalled_commits)) {
        run();
    } else if (const std::string name{names[0]}; world_.table->stall_commit(name, run)) {
        return stall(exchange, name, std::move(response));
    }
    world_.trace("db", [&] {
        auto text = fmt::format("{} {}: {}", process_.tag, describe(statement), describe(response));
        for (const auto name : names_in(statement)) {
            const auto row = world_.table->row(name);
            if (row && is_write(statement.command)) text += "; " + describe(*row);
        }
        return text;
    });

    const auto* wait = std::get_if<engine::command::Wait>(&statement.command);
    if (wait != nullptr && world_.wake_up_locks.contains(wait->ahead))
        return block(exchange, *wait);
    reply(exchange, std::move(response));
}

void Connection::stall(const std::shared_ptr<Exchange>& exchange, const std::string& name,
                       engine::Response response) {
    const auto end = std::min(world_.now() + world_.random.up_to(2 * world_.scenario.timeout),
                              world_.scenario.faults_end);
    world_.trace("FAULT", [&] {
        return fmt::format("{} {} stalls until {}", process_.tag, describe(*exchange->statement),
                           seconds(end));
    });
    if (end > exchange->deadline) fail_at(exchange->deadline, exchange, "the commit stalls");
    world_.scheduler.at(end, [this, exchange, name, late = std::move(response)] {
        world_.table->end_stall(name);
        reply(exchange, late);
    });
}

void Connection::block(const std::shared_ptr<Exchange>& exchange,
                       const engine::command::Wait& wait) {
    const auto ended = std::make_shared<bool>();
    const auto end = [this, exchange, ended] {
        if (!std::exchange(*ended, true)) reply(exchange, {.traits = store_.traits()});
    };
    world_.wake_up_locks[wait.ahead].emplace_back(end);
    world_.scheduler.after(wait.limit, end);
}

void Connection::reply(const std::shared_ptr<Exchange>& exchange, engine::Response response) {
    const auto return_at = world_.now() + draw_latency();
    if (return_at > exchange->deadline) fail_at(exchange->deadline, exchange, "the reply is late");
    if (exchange->failed) return;
    world_.scheduler.at(return_at, [this, exchange, sent = std::move(response)]() mutable {
        respond(*exchange, std::move(sent));
    });
}

void Connection::fail_at(TrueTime time, const std::shared_ptr<Exchange>& exchange,
                         const char* why) {
    if (std::exchange(exchange->failed, true)) return;
    world_.scheduler.at(std::min(time, exchange->deadline), [this, exchange, why] {
        const bool in_doubt = is_write(exchange->statement->command);
        respond(*exchange, {.failure = engine::Failure{ErrorKind::unavailable, why, in_doubt}});
    });
}

void Connection::respond(Exchange& exchange, engine::Response response) {
    response.traits.reached = reached_ = reached_ || (!response.failure && store_.traits().reached);
    response.traits.batches = response.traits.parses_claims = !plain_;
    response.traits.wakes = world_.scenario.wakes && !plain_;
    response.traits.longest_chain = world_.scenario.longest_chain;
    exchange.on_response(std::move(response));
}

}  // namespace caslock::simulation
