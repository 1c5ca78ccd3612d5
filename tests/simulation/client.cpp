#include "simulation/client.hpp"

#include "simulation/describe.hpp"
#include "simulation/liveness.hpp"
#include "simulation/safety.hpp"
#include "simulation/service.hpp"

namespace caslock::simulation {
namespace {

// Mostly at the limit, where a margin that is too small shows.
DriftingClock draw_clock(Random& random) {
    constexpr std::int64_t most = DriftingClock::million / 100;
    const auto any = static_cast<std::int64_t>(random.below(2 * most + 1)) - most;
    return {Instant{random.between(1min, 1000h)}, random.pick({-most, most, any})};
}

void count_coverage(const engine::Command& command, Counts& counts) {
    ++counts.statements;
    if (std::holds_alternative<engine::command::Disconnect>(command)) ++counts.rests;
    if (std::holds_alternative<engine::command::Wait>(command)) ++counts.waits;
    const auto* batch = std::get_if<engine::command::Write>(&command);
    if (batch == nullptr) return;
    if (batch->writes.size() > 1) ++counts.batches;
    const auto& change = batch->writes.front().change;
    if (change.edit->kind != rules::Edit::Kind::swap) return;
    const auto& claims = std::get<std::string>(rules::value_of(change.inputs, "claims"));
    if (claims.find(R"("c":)") != claims.npos) ++counts.waiter_runs;
}

}  // namespace

Client::Client(World& world, std::size_t number)
    : process{.tag = fmt::format("cli{:03}", number), .clock = draw_clock(world.random)},
      world_{world},
      max_statements_{world.random.pick({2U, 3U, 4U})},
      engine_{{.tag = process.tag,
               .table = "locks",
               .database = "the database",
               .timeout = world.scenario.timeout,
               .outage_limit = world.random.pick<Duration>({1s, 1min, forever}),
               .max_statements = max_statements_,
               .may_rest = world.random.percent(85),
               .wakes = world.random.percent(90),
               .wants_events = true,
               .seed = static_cast<std::uint32_t>(world.random.next())}},
      connection_{world, process} {
    world.trace(process.tag, [&] {
        return fmt::format("starts, with a drift of {} ppm", process.clock.drift_ppm);
    });
}

void Client::post(Action action) {
    if (process.crashed) return;
    if (world_.now() < process.paused_until) return deferred_.push_back(std::move(action));
    run(action);
}

void Client::post_after(Duration delay, Action action) {
    world_.scheduler.after(delay,
                           [this, later = std::move(action)]() mutable { post(std::move(later)); });
}

void Client::pause(Duration duration) {
    world_.trace("FAULT",
                 [&] { return fmt::format("{} pauses for {} s", process.tag, seconds(duration)); });
    process.paused_until = std::max(process.paused_until, world_.now() + duration);
    world_.scheduler.at(process.paused_until, [this] { resume(); });
}

// The threads of a process wake in any order, so a reply may come before an overdue timer.
void Client::resume() {
    auto actions = std::exchange(deferred_, {});
    for (; !actions.empty(); actions.pop_back()) {
        std::swap(actions[world_.random.below(actions.size())], actions.back());
        post(std::move(actions.back()));
    }
}

void Client::run(const Action& action) {
    check_losses_were_told(world_, process);
    action();
    while (true) {
        while (auto sent = next_statement()) send(std::move(*sent));
        if (engine_.outbox().empty()) break;
        deliver();
    }
    follow_deadlines(world_, process);
    if (!std::exchange(was_idle_, engine_.idle()) && was_idle_) check_nothing_left(world_, process);
    set_timer();
}

// A lone caller runs its own statement, by another way into the engine.
std::optional<engine::Engine::Sent> Client::next_statement() {
    const auto& name = world_.scenario.names.front();
    const auto at = now();
    if (engine_.has_statement_only_for(name)) {
        if (auto sent = engine_.next_statement_for(name, at)) return sent;
    }
    return engine_.next_statement(at);
}

void Client::send(engine::Engine::Sent taken) {
    const auto sent = std::make_shared<const engine::Engine::Sent>(std::move(taken));
    const auto& command = sent->statement.command;
    world_.trace(process.tag, [&] { return "sends " + describe(sent->statement); });
    world_.add_to_digest(static_cast<std::int64_t>(command.index()));
    count_coverage(command, world_.counts);

    for (const auto& other : in_flight_)
        check_no_common_name(process, other->statement, sent->statement);
    in_flight_.push_back(sent);
    if (in_flight_.size() > max_statements_) {
        violation("{} has more than {} statements in flight", process.tag, max_statements_);
    }
    connection_.send({sent, &sent->statement}, [this, sent, at = world_.now()](auto response) {
        post([this, sent, at, reply = std::move(response)]() mutable {
            on_response(sent, at, std::move(reply));
        });
    });
    if (world_.draw_fault(world_.scenario.faults.paused_senders)) {
        pause(std::min(world_.random.up_to(2s), world_.scenario.faults_end - world_.now()));
    }
}

void Client::on_response(const SentPtr& sent, TrueTime sent_at, engine::Response response) {
    world_.trace(process.tag, [&] {
        return fmt::format("hears of {}: {}", describe(sent->statement), describe(response));
    });
    for (const auto& reply : response.replies) world_.add_to_digest(reply.version.value_or(-1));
    std::erase(in_flight_, sent);
    engine_.on_response(*sent, std::move(response), now());
    note_arrivals(world_, process, sent->statement, sent_at, engine_.outbox().events);
}

void Client::deliver() {
    const auto outbox = std::exchange(engine_.outbox(), {});
    for (const auto& event : outbox.events) {
        world_.trace(process.tag, [&] { return describe(event); });
    }
    for (const auto& notice : outbox.notices) notice();
    for (const auto& hold : outbox.losses) {
        for (auto* held : process.holds) {
            if (held->hold != hold) continue;
            held->told_lost = true;
            ++world_.counts.losses;
            check_loss_has_cause(world_, *held);
        }
    }
    for (const auto& answer : outbox.answers) answer();
}

void Client::set_timer() {
    const auto due = std::max(process.clock.reaches(engine_.next_timer()), world_.now());
    if (due >= timer_) return;
    timer_ = due;
    world_.scheduler.at(due, [this, due] {
        if (timer_ != due) return;
        post([this] {
            timer_ = forever;
            engine_.on_timer(now());
        });
    });
}

}  // namespace caslock::simulation
