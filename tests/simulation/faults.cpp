#include "simulation/faults.hpp"

#include "base/thread.hpp"
#include "rules/queue.hpp"

namespace caslock::simulation {
namespace {

// Calls `begin` at `count` random times, each with how long the fault is to last.
void schedule(World& world, std::size_t count, const std::function<void(Duration)>& begin) {
    auto& random = world.random;
    const auto end = world.scenario.faults_end;
    for (std::size_t i = 0; i < count; ++i) {
        // Most of the work is done early in a run.
        const auto start = random.up_to(random.pick({world.scenario.span, end}));
        const auto length =
            std::min(end - start, random.up_to(random.pick<Duration>({300ms, 4s, 4s})));
        world.scheduler.at(start, [&world, begin, length] {
            ++world.counts.faults;
            begin(length);
        });
    }
}

void trace_fault(const World& world, std::string_view what, std::string_view how, Duration length) {
    world.trace("FAULT",
                [&] { return fmt::format("{} is {} for {} s", what, how, seconds(length)); });
}

void begin_outage(World& world, Duration length) {
    if (world.random.percent(50)) {
        trace_fault(world, "the database", "frozen", length);
        world.frozen_until = std::max(world.frozen_until, world.now() + length);
        return;
    }
    trace_fault(world, "the database", "down", length);
    world.table->set_available(false);
    world.scheduler.after(length, [&world] { world.table->set_available(true); });
}

void lock_row(World& world, Duration length) {
    const auto& name = world.scenario.names[world.random.below(world.scenario.names.size())];
    trace_fault(world, name, "locked", length);
    world.table->set_row_locked(name, true);
    world.scheduler.after(length, [&world, &name] { world.table->set_row_locked(name, false); });
}

// It gives up if the database is down.
void administer(World& world, const std::function<void(store::Store&)>& action) {
    store::MemoryStore store{
        world.table, {[] { return Instant{}; }, [&] { return database_time(world.now()); }}, {}};
    detail::ignoring_errors([&] { action(store); });
}

// With no retention, which is far less than a user can ask for. See without_outdated_inserts().
void purge(World& world) {
    world.trace("FAULT", [] { return "idle rows are purged"; });
    administer(world, [&](store::Store& store) {
        if (store.purge({"", "a", "z"}, 0s, false, {never}) > 0)
            world.last_purge = database_time(world.now());
    });
}

void flood(World& world, Duration length) {
    const auto& name = world.scenario.names.front();
    trace_fault(world, name, "flooded", length);
    administer(world, [&](store::Store& store) {
        auto seen = store.read_one(name, store::Access::write, {never});
        const auto version = seen.row.version;
        while (seen.row.queue.size() < max_queue_length) {
            rules::bump_version(seen.row, seen.now);
            seen.row.queue.push_back({{fmt::format("flood_{:09}", seen.row.queue.size()),
                                       "",
                                       {},
                                       0,
                                       rules::from_micros(seen.row.version),
                                       seen.now + length}});
        }
        store.write_one({name, rules::edits::swap(version, seen.row), {}, !seen.exists}, {never});
    });
}

// One that has something to lose, if there is any.
Client& draw_victim(World& world, Clients& clients) {
    const auto first = world.random.below(clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
        auto& client = clients[(first + i) % clients.size()];
        if (!client.idle()) return client;
    }
    return clients[first];
}

}  // namespace

void schedule_faults(World& world, Clients& clients) {
    const auto& rates = world.scenario.faults;
    schedule(world, rates.outages, [&](Duration length) { begin_outage(world, length); });
    schedule(world, rates.row_locks, [&](Duration length) { lock_row(world, length); });
    schedule(world, rates.purges, [&](Duration /*length*/) { purge(world); });
    schedule(world, rates.floods, [&](Duration length) { flood(world, length); });
    schedule(world, rates.pauses,
             [&](Duration length) { draw_victim(world, clients).pause(length); });
    schedule(world, std::min(rates.crashes, clients.size() - 1), [&](Duration /*length*/) {
        auto& process = draw_victim(world, clients).process;
        world.trace("FAULT", [&] { return process.tag + " crashes"; });
        process.crashed = true;
    });
}

}  // namespace caslock::simulation
