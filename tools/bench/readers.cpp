// Crowds that take one free name shared, all at once: threads of one Client, and processes.
#include "contenders.hpp"
#include "runs.hpp"
#include "scenarios.hpp"
#include "threads.hpp"
#include "write_counter.hpp"

#include "support/proxy.hpp"

#include <caslock/admin.hpp>

#include <latch>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;
using Delay = std::chrono::milliseconds;

constexpr const char* shared_name = "bench.shared";

constexpr Metric time_to_grant{"all granted, ms"};
constexpr Metric trips_to_grant{"all granted, round trips"};
constexpr Metric renewal_writes{"writes for one renewal", true};
constexpr Metric time_to_end{"all ended, s"};
constexpr Metric holds_left{"holds left", true};

/// The round trips to add. No proxy can stand in front of SQLite.
std::vector<Delay> delays_for(const Database& database) {
    if (database.dialect == Dialect::sqlite) return {0ms};
    return {0ms, 10ms, 80ms};
}

std::string at_delay(std::string_view what, Delay round_trip) {
    if (round_trip == 0ms) return fmt::format("{}, direct", what);
    return fmt::format("{}, {} ms away", what, round_trip.count());
}

/// The way to a table: direct, or through a proxy that adds a round trip. It creates the table.
class Route {
public:
    Route(const Table& table, Delay round_trip) : url_{table.database.url()} {
        caslock::Client client = open_client(table);
        caslock::Admin{client}.init();
        if (round_trip == 0ms) return;
        proxy_ = std::make_unique<caslock::test::Proxy>(url_);
        proxy_->delay(caslock::test::Flow::both, round_trip / 2);
        url_ = proxy_->url();
    }

    [[nodiscard]] const std::string& url() const { return url_; }

private:
    std::string url_;
    std::unique_ptr<caslock::test::Proxy> proxy_;
};

/// Calls `step` with 0 to `count` - 1 on a thread each, once all of those have started. Returns
/// the time from then until the last call has returned.
Milliseconds all_at_once(std::size_t count, Failures& failed,
                         const std::function<void(std::size_t)>& step) {
    Counter started;
    Counter ended;
    std::latch go{1};
    Threads threads;
    try {
        for (std::size_t i = 0; i < count; ++i) {
            threads.start([&, i] {
                started.add();
                go.wait();
                try {
                    step(i);
                } catch (const caslock::Error& error) {
                    failed.add(error.what());
                }
                ended.add();
            });
        }
        started.await(count);
    } catch (...) {
        go.count_down();  // Or the threads could never be joined.
        throw;
    }
    const auto start = Clock::now();
    go.count_down();
    ended.await(count);
    return Clock::now() - start;
}

struct SharedHolds {
    std::vector<caslock::Lock> locks{};
    Milliseconds took{};
};

SharedHolds take_shared(caslock::Client& client, std::size_t count, caslock::Duration lease,
                        Failures& failed) {
    std::vector<std::optional<caslock::Lock>> results(count);
    SharedHolds holds;
    holds.took = all_at_once(count, failed, [&](std::size_t i) {
        results[i] =
            client.try_acquire(shared_name, {.lease = lease, .mode = caslock::Mode::shared});
        if (!results[i]) failed.add("a reader found the lock busy");
    });
    for (auto& result : results) {
        if (result) holds.locks.push_back(std::move(*result));
    }
    return holds;
}

/// One by one, each release would take round trips of its own.
void release_together(std::vector<caslock::Lock>& locks, Failures& failed) {
    all_at_once(locks.size(), failed, [&](std::size_t i) { locks[i].release(); });
}

Readings read_in_threads(const Table& table, std::size_t count, Delay round_trip) {
    const Route route{table, round_trip};
    caslock::Client client{route.url(), {.table = table.name}};
    client.acquire("connect").release();
    Failures failed;
    SharedHolds holds = take_shared(client, count, caslock::AcquireOptions{}.lease, failed);
    release_together(holds.locks, failed);
    Readings readings{failed.reading(), {time_to_grant, holds.took.count()}};
    if (round_trip > 0ms) readings.push_back({trips_to_grant, holds.took / round_trip});
    return readings;
}

Readings renew_readers(const Table& table, std::size_t count, Seconds lease) {
    caslock::Client client = open_client(table);
    caslock::Admin{client}.init();
    const WriteCounter writes{table};
    Failures failed;
    auto locks = take_shared(client, count, duration_cast<caslock::Duration>(lease), failed).locks;

    const double before = writes.count();
    std::vector<caslock::LeaseClock::time_point> deadlines(locks.size());
    std::transform(locks.begin(), locks.end(), deadlines.begin(),
                   std::mem_fn(&caslock::Lock::deadline));
    for (std::size_t i = 0; i < locks.size(); ++i) {
        while (locks[i].held() && locks[i].deadline() == deadlines[i]) {
            std::this_thread::sleep_for(1ms);
        }
    }
    const double written = writes.count() - before;
    release_together(locks, failed);
    return {failed.reading(), {renewal_writes, written}};
}

Readings read_in_processes(const Table& table, std::size_t count, Delay round_trip) {
    const Route route{table, round_trip};
    // A name for each turn, so that holds which one leaves behind do not count against the next.
    const std::string name = fmt::format("bench.{}", getpid());
    Runs runs{route.url(), table, {"-n", "-s", name, "true"}};
    Failures failed;
    const auto start = Clock::now();
    runs.start(count);
    runs.join(failed);
    const Seconds took = Clock::now() - start;
    caslock::Client client = open_client(table);
    return {failed.reading(),
            {holds_left, static_cast<double>(caslock::Admin{client}.status(name).holds.size())},
            {time_to_end, took.count()}};
}

void reader_threads(const Settings& settings, Report& report) {
    constexpr const char* renewing = "caslock, renewing";
    const std::size_t count = settings.scaled(1'000);
    const Seconds lease = std::max<Seconds>(settings.held_lease / 5, caslock::min_lease);
    Trial trial{report, fmt::format("{} readers of one client at once", fmt::group_digits(count))};
    for (const Database& database : settings.databases) {
        const Table& table = trial.table(database, "locks");
        for (const Delay delay : delays_for(database)) {
            trial.enter(database, at_delay(label::caslock, delay),
                        [=, &table] { return read_in_threads(table, count, delay); });
        }
        const Table& counted = trial.table(database, "counted");
        trial.enter(database, renewing,
                    [=, &counted] { return renew_readers(counted, count, lease); });
    }
    trial.take_turns(settings.rounds);
    for (const Database& database : settings.databases) {
        for (const Delay delay : delays_for(database)) {
            const auto require = [&](const Metric& metric, double most) {
                trial.require(database, at_delay(metric.name, delay),
                              trial.value(database, at_delay(label::caslock, delay), metric),
                              Bound::at_most, most);
            };
            require(failures, 0);
            if (delay > 0ms) require(trips_to_grant, 20);
        }
        trial.require(database, "failures, renewing", trial.value(database, renewing, failures),
                      Bound::at_most, 0);
        trial.require_at_most(database, renewing, renewal_writes, 1);
    }
}

void reader_processes(const Settings& settings, Report& report) {
    const std::size_t many = settings.scaled(100);
    const std::size_t few = std::max<std::size_t>(many / 4, 1);
    const auto contender = [](std::size_t count, Delay delay) {
        return at_delay(fmt::format("{} at once", count), delay);
    };
    Trial trial{report, "Separate commands that share one name"};
    for (const Database& database : settings.databases) {
        const Table& table = trial.table(database, "locks");
        for (const Delay delay : delays_for(database)) {
            for (const std::size_t count : {few, many}) {
                trial.enter(database, contender(count, delay),
                            [=, &table] { return read_in_processes(table, count, delay); });
            }
        }
    }
    trial.take_turns(settings.rounds);
    for (const Database& database : settings.databases) {
        for (const Delay delay : delays_for(database)) {
            const auto value = [&](std::size_t count, const Metric& metric) {
                return trial.value(database, contender(count, delay), metric);
            };
            for (const Metric& metric : {failures, holds_left}) {
                trial.require(database, at_delay(metric.name, delay),
                              value(few, metric) + value(many, metric), Bound::at_most, 0);
            }
            trial.require(database, at_delay("times the time of a quarter", delay),
                          value(many, time_to_end) / value(few, time_to_end), Bound::at_most, 6);
        }
    }
}

}  // namespace

void readers(const Settings& settings, Report& report) {
    reader_threads(settings, report);
    reader_processes(settings, report);
}

}  // namespace bench
