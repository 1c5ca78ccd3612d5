// Hundreds of `caslock run` that wait behind one long hold.
#include "contenders.hpp"
#include "process.hpp"
#include "runs.hpp"
#include "scenarios.hpp"

#include "support/server.hpp"

#include <caslock/admin.hpp>

#include <fstream>
#include <thread>

namespace bench {
namespace {

using caslock::test::eventually;

constexpr const char* awaited_name = "bench.awaited";
constexpr Metric resting_connections{"connections at rest", true};
constexpr Metric drain_time{"all served, s"};

/// The process id in "host:pid:id".
std::string pid_of(std::string owner) {
    owner.erase(owner.rfind(':'));
    return owner.substr(owner.rfind(':') + 1);
}

/// Starts the runs, and returns the process ids of those in the queue, in its order.
std::vector<std::string> queue_runs(const Table& table, Runs& runs, std::size_t count) {
    // In groups, since this is about waiting and not about a storm of logins.
    constexpr std::size_t group_size = 25;
    caslock::Client client = open_client(table);
    std::vector<caslock::WaiterInfo> queue;
    while (runs.started() < count) {
        runs.start(std::min(group_size, count - runs.started()));
        const bool queued = eventually([&] {
            queue = caslock::Admin{client}.status(awaited_name).waiters;
            return queue.size() >= std::min(runs.running(), caslock::max_queue_length);
        });
        if (!queued) {
            throw std::runtime_error{fmt::format("only {} of {} commands joined the queue",
                                                 queue.size(), runs.running())};
        }
    }
    std::vector<std::string> pids;
    pids.reserve(queue.size());
    for (const caslock::WaiterInfo& waiter : queue) pids.push_back(pid_of(waiter.owner));
    return pids;
}

/// The most of 90 samples. By default they span 9 s, in which every waiter looks at the lock.
double most_connections(Connection& sampler, Seconds turn) {
    double most = 0;
    for (int sample = 0; sample < 90; ++sample) {
        most = std::max(most, count_other_clients(sampler, Dialect::postgresql));
        std::this_thread::sleep_for(turn / 5);
    }
    return most;
}

/// `log` has the process id of each run that was served, in that order.
Reading disorder_in(const std::string& log, const std::vector<std::string>& queue) {
    std::vector<std::size_t> places;
    std::ifstream lines{log};
    for (std::string pid; lines >> pid;) {
        // Those outside the queue all get the place after its last.
        const auto place = std::find(queue.begin(), queue.end(), pid) - queue.begin();
        places.push_back(static_cast<std::size_t>(place));
    }
    return {out_of_order, static_cast<double>(count_overtaken(places))};
}

Readings wait_in_processes(const Table& table, std::size_t count, Seconds turn, bool sampled) {
    const caslock::test::TempDir directory;
    const std::string log = directory / "served";
    // It logs in first, so that it can count on a server that is full.
    const auto sampler = sampled ? connect(table.database) : nullptr;
    caslock::test::Process holder{
        {command_path(), "--table", table.name, "run", awaited_name, "sh", "-c", "echo held; cat"},
        {.env = {{"CASLOCK_URL", table.database.url()}}}};
    if (!holder.prints("held\n")) throw std::runtime_error{"no holder: " + holder.err()};
    std::this_thread::sleep_for(3 * turn);  // Waiters judge a hold by its age.

    Runs runs{table.database.url(),
              table,
              {awaited_name, "sh", "-c",
               "read -r _ _ _ run _ </proc/$PPID/stat; echo $run >>\"$0\"", log}};
    const auto queue = queue_runs(table, runs, count);
    std::this_thread::sleep_for(4 * turn);  // The last ones come to rest.
    Readings readings;
    if (sampler) readings.push_back({resting_connections, most_connections(*sampler, turn)});

    Failures failed;
    const auto start = Clock::now();
    holder.close_input();
    if (holder.wait() != 0) failed.add("the holder: " + holder.err());
    runs.join(failed);
    readings.insert(readings.end(), {{drain_time, Seconds{Clock::now() - start}.count()},
                                     failed.reading(),
                                     disorder_in(log, queue)});
    return readings;
}

void wait_on(const std::vector<Database>& databases, bool small_server, const Settings& settings,
             Report& report) {
    const std::size_t count = settings.scaled(300);
    Trial trial{report, fmt::format("{} waiting commands{}", count,
                                    small_server ? ", on a server with 100 connections" : "")};
    for (const Database& database : databases) {
        const Table& table = trial.table(database, "locks");
        trial.enter(database, label::caslock, [=, &table, turn = settings.turn] {
            return wait_in_processes(table, count, turn, small_server);
        });
    }
    // They mostly sleep, and no target is a time.
    trial.run_together(settings.rounds);
    for (const Database& database : databases) {
        if (small_server) trial.require_at_most(database, label::caslock, resting_connections, 20);
        trial.require_at_most(database, label::caslock, failures, 0);
        trial.require_at_most(database, label::caslock, out_of_order, 0);
    }
}

}  // namespace

void waiting_runs(const Settings& settings, Report& report) {
    std::vector<Database> others = settings.databases;
    const auto is_postgresql = [](const Database& database) {
        return database.dialect == Dialect::postgresql && !database.pooled;
    };
    if (std::erase_if(others, is_postgresql) > 0) {
        const caslock::test::Server server{"postgresql", {"-c", "max_connections=100"}};
        wait_on({{"PostgreSQL", Dialect::postgresql, server.url()}}, true, settings, report);
    }
    if (!others.empty()) wait_on(others, false, settings, report);
}

}  // namespace bench
