// Thousands of threads of one Client that wait for a few names, and are served once each.
#include "contenders.hpp"
#include "failures.hpp"
#include "process.hpp"
#include "scenarios.hpp"
#include "threads.hpp"
#include "two_sizes.hpp"

#include <future>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr auto waiter_hold = 100us;
constexpr auto probe_pause = 2ms;

constexpr Metric served_rate{"grants a second"};
constexpr Metric unrelated_usual{"unrelated cycle before, ms"};
constexpr Metric unrelated_meanwhile{"unrelated cycle meanwhile, ms"};
constexpr Metric waiting_memory{"memory, MB"};
constexpr Metric waiting_cpu{"CPU seconds"};

enum class Style {
    plain,
    behind_mutex,  ///< A std::mutex for each name lets one thread at a time ask.
    sessions,      ///< Each is a Session that holds a lock of its own, so it could deadlock.
};

/// Holds some names while threads line up behind them, and then lets those be served.
class WaitingThreads {
public:
    WaitingThreads(const Table& table, std::size_t names, Style style)
        : style_{style},
          client_{table.database.url(),
                  {.table = table.name,
                   .observer =
                       [this](const caslock::Event& event) {
                           if (event.kind == caslock::EventKind::waiting) arrived_.add();
                       }}},
          queues_(names) {
        for (Queue& queue : queues_) {
            queue.name = fmt::format("bench.{}", blockers_.size());
            closed_.emplace_back(queue.mutex);
            blockers_.push_back(client_.acquire(queue.name));
        }
    }

    [[nodiscard]] caslock::Client& client() { return client_; }

    /// Each group starts when all before it are waiting, so the order of the groups is known.
    void line_up(std::size_t count, std::size_t group_size) {
        for (std::size_t i = 0; i < count; ++i) {
            if (i % group_size == 0) arrived_.await(i);
            threads_.start([this, i, group_size] { wait_once(i, i / group_size); });
        }
        arrived_.await(count);
    }

    /// Returns when every thread has been served, with the grants a second.
    double drain() {
        const auto start = Clock::now();
        for (caslock::Lock& blocker : blockers_) {
            if (!release(blocker)) failures_.add("the lock in front of the waiters was lost");
        }
        closed_.clear();
        threads_.join();
        if (overlapped_) throw std::runtime_error{"two holds overlapped"};
        std::size_t grants = 0;
        auto end = start + Clock::duration{1};
        for (const Queue& queue : queues_) {
            grants += queue.groups_served.size();
            end = std::max(end, queue.last_release);
        }
        return static_cast<double>(grants) / Seconds{end - start}.count();
    }

    [[nodiscard]] Reading failed() const { return failures_.reading(); }

    [[nodiscard]] Reading disorder() const {
        std::size_t count = 0;
        for (const Queue& queue : queues_) count += count_overtaken(queue.groups_served);
        return {out_of_order, static_cast<double>(count)};
    }

private:
    struct Queue {
        std::string name;
        std::mutex mutex;
        std::atomic<bool> in_use{};
        std::mutex record_mutex;
        std::vector<std::size_t> groups_served;
        Clock::time_point last_release;
    };

    void wait_once(std::size_t index, std::size_t group) {
        Queue& queue = queues_[index % queues_.size()];
        try {
            if (style_ == Style::plain) {
                take_once(client_, queue, group);
            } else if (style_ == Style::behind_mutex) {
                arrived_.add();
                const std::scoped_lock guard{queue.mutex};
                take_once(client_, queue, group);
            } else {
                caslock::Session session = client_.session();
                caslock::Lock own = session.acquire(fmt::format("own.{}", index));
                take_once(session, queue, group);
                own.release();
            }
        } catch (const caslock::Error& error) {
            failures_.add(error.what());
            arrived_.add();  // It may have failed before it was announced.
        }
    }

    void take_once(caslock::Locker& locker, Queue& queue, std::size_t group) {
        caslock::Lock lock = locker.acquire(queue.name);
        if (queue.in_use.exchange(true)) overlapped_ = true;
        std::unique_lock record{queue.record_mutex};
        queue.groups_served.push_back(group);
        record.unlock();
        std::this_thread::sleep_for(waiter_hold);
        queue.in_use = false;
        lock.release();
        record.lock();
        queue.last_release = Clock::now();
    }

    Style style_;
    Counter arrived_;
    Failures failures_;
    std::atomic<bool> overlapped_{};
    caslock::Client client_;
    std::vector<Queue> queues_;
    Threads threads_;
    // After the threads, so that on an exception these are released before those are joined.
    std::vector<std::unique_lock<std::mutex>> closed_;
    std::vector<caslock::Lock> blockers_;
};

/// The median time of a cycle on a name that nobody waits for, from at least one cycle.
double time_unrelated(caslock::Client& client, const std::function<bool()>& done) {
    std::vector<double> times;
    do {
        const auto start = Clock::now();
        client.acquire("unrelated").release();
        times.push_back(Milliseconds{Clock::now() - start}.count());
        std::this_thread::sleep_for(probe_pause);
    } while (!done());
    return spread(times).median;
}

Readings serve_waiters(const Table& table, std::size_t count, std::size_t names, Style style,
                       Seconds turn) {
    WaitingThreads waiting{table, names, style};
    const auto end = Clock::now() + turn / 5;
    waiting.client().acquire("unrelated").release();
    const double usual = time_unrelated(waiting.client(), [&] { return Clock::now() >= end; });

    // Each group costs a round trip, so there are at most 1,000 of them.
    waiting.line_up(count, (count + 999) / 1000);
    // The baseline has the unrelated cycles beside it too, so that both bear their cost.
    std::atomic<bool> drained = false;
    auto meanwhile = std::async(std::launch::async, [&] {
        return time_unrelated(waiting.client(), [&] { return drained.load(); });
    });
    // Also after a failure, or the future would wait for ever.
    const std::shared_ptr<void> on_exit{nullptr, [&](void*) { drained = true; }};
    const double rate = waiting.drain();
    drained = true;
    Readings readings{{served_rate, rate},
                      {unrelated_usual, usual},
                      {unrelated_meanwhile, meanwhile.get()},
                      waiting.failed()};
    if (style == Style::plain) readings.push_back(waiting.disorder());
    return readings;
}

Readings serve_sessions(const Table& table, std::size_t count, Seconds rest) {
    WaitingThreads waiting{table, 1, Style::sessions};
    const Usage before = usage();
    waiting.line_up(count, 50);
    std::this_thread::sleep_for(rest);  // Deadlock checks run only in a wait that lasts.
    const double bytes = usage().resident_bytes - before.resident_bytes;
    waiting.drain();
    return {{waiting_memory, bytes / 1e6},
            {waiting_cpu, (usage().cpu - before.cpu).count()},
            waiting.failed()};
}

void compare_with_mutex(const Settings& settings, Report& report, std::size_t count,
                        std::size_t rounds) {
    constexpr std::array<std::size_t, 2> name_counts{1, 10};
    const auto on = [](std::string_view what, std::size_t names) {
        return fmt::format("{}, {} {}", what, names, names == 1 ? "name" : "names");
    };
    constexpr const char* baseline = "std::mutex in front";

    Trial trial{report, fmt::format("{} waiting threads of one client", fmt::group_digits(count))};
    for (const Database& database : settings.databases) {
        const Table& table = trial.table(database, "locks");
        for (const std::size_t names : name_counts) {
            for (const Style style : {Style::plain, Style::behind_mutex}) {
                trial.enter(database, on(style == Style::plain ? label::caslock : baseline, names),
                            [=, &table, turn = settings.turn] {
                                return serve_waiters(table, count, names, style, turn);
                            });
            }
        }
    }
    trial.take_turns(rounds);
    for (const Database& database : settings.databases) {
        for (const std::size_t names : name_counts) {
            const auto ours = [&](const Metric& metric) {
                return trial.value(database, on(label::caslock, names), metric);
            };
            trial.require(database, on(failures.name, names), ours(failures), Bound::at_most, 0);
            trial.require(database, on(out_of_order.name, names), ours(out_of_order),
                          Bound::at_most, 0);
            trial.require(
                database, on("times the rate with a std::mutex", names),
                ours(served_rate) / trial.value(database, on(baseline, names), served_rate),
                Bound::at_least, 0.9);
            trial.require(database, on("unrelated cycle: times its usual", names),
                          ours(unrelated_meanwhile) / ours(unrelated_usual), Bound::at_most, 5);
        }
    }
}

}  // namespace

void waiters(const Settings& settings, Report& report) {
    compare_with_mutex(settings, report, settings.scaled(1'000), settings.rounds);
    compare_with_mutex(settings, report, settings.scaled(10'000), (settings.rounds + 2) / 3);
}

void waiter_growth(const Settings& settings, Report& report) {
    Trial trial{report, "Waiting sessions that hold a lock each"};
    const TwoSizes sizes{trial, settings, settings.scaled(10'000), "waiters",
                         [rest = 2 * settings.turn](const Table& table, std::size_t count) {
                             return serve_sessions(table, count, rest);
                         }};
    trial.take_turns(settings.rounds);
    for (const Database& database : settings.databases) {
        sizes.require(database, failures, 0);
        sizes.require_growth(database, waiting_memory, linear);
        sizes.require_growth(database, waiting_cpu, linear);
    }
}

}  // namespace bench
