// Scenarios in which processes, each with connections of its own, contend for one name.
#include "contenders.hpp"
#include "process.hpp"
#include "scenarios.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr const char* lock_name = "bench.contended";
constexpr Metric pace{"hand-offs a second"};
constexpr Metric jain{"Jain fairness"};
constexpr Metric hand_off{"median hand-off, ms"};
constexpr Metric stall{"longest stall, ms", true};
constexpr Metric lost{"lost leases", true};

/// What the processes share.
struct Arena {
    Clock::time_point start;
    std::atomic<std::size_t> ready;
    std::atomic<std::size_t> finished;
    std::atomic<std::size_t> grants;
    std::atomic<std::size_t> losses;
    std::array<Hold, 200'000> holds;
};

/// One of the processes.
class Player {
public:
    Player(std::size_t index, Taker& taker, const Shared<Arena>& arena)
        : index_{index}, taker_{&taker}, arena_{&arena} {}

    [[nodiscard]] std::size_t index() const { return index_; }
    [[nodiscard]] Clock::time_point start() const { return (*arena_)->start; }
    /// Of all players.
    [[nodiscard]] std::size_t grants() const { return (*arena_)->grants; }

    void hold_for(Clock::duration duration) const {
        taker_->take(lock_name);
        const auto from = Clock::now();
        Hold& record = (*arena_)->holds.at((*arena_)->grants++);
        std::this_thread::sleep_for(duration);
        record = {index_, from, Clock::now()};
        if (!taker_->release()) ++(*arena_)->losses;
    }

private:
    std::size_t index_;
    Taker* taker_;
    const Shared<Arena>* arena_;
};

struct Contest {
    std::size_t processes{};
    std::function<void(const Player&)> play{};
    /// Rate and fairness count the grants within this time of the start; by default, all.
    std::optional<Seconds> window{};
    std::vector<Metric> shown{};
};

Readings run(const Contest& contest, const Database& database, const Contender& contender) {
    const Shared<Arena> arena;
    const Gate start;
    const Gate leave;
    std::deque<Child> children;
    for (std::size_t i = 0; i < contest.processes; ++i) {
        children.emplace_back([&] {
            const Takers takers = contender(1);
            takers.front()->cycle(lock_name);
            ++arena->ready;
            start.wait();
            contest.play(Player{i, *takers.front(), arena});
            ++arena->finished;
            // Closing now would take CPU from those that still play.
            leave.wait();
        });
        children.back().await([&] { return arena->ready > i; });
    }
    arena->start = Clock::now();
    start.open();
    while (arena->finished < contest.processes) {
        std::this_thread::sleep_for(50ms);
        for (Child& child : children) child.expect_running();
    }
    Readings readings{count_connections(database)};
    leave.open();
    for (Child& child : children) child.join();

    const std::vector<Hold> holds(arena->holds.data(), arena->holds.data() + arena->grants);
    const auto end =
        contest.window
            ? std::chrono::time_point_cast<Clock::duration>(arena->start + *contest.window)
            : holds.back().to;
    const History history = examine(holds, contest.processes, arena->start, end);
    if (history.overlaps > 0) {
        throw std::runtime_error{fmt::format("{} holds OVERLAPPED with others", history.overlaps)};
    }
    const Readings all{{pace, history.per_second},
                       {jain, history.fairness},
                       {hand_off, history.hand_off.count()},
                       {stall, history.longest_stall.count()},
                       {lost, static_cast<double>(arena->losses)}};
    std::copy_if(all.begin(), all.end(), std::inserter(readings, readings.begin()),
                 [&](const Reading& reading) {
                     return std::any_of(
                         contest.shown.begin(), contest.shown.end(),
                         [&](const Metric& shown) { return shown.name == reading.metric.name; });
                 });
    return readings;
}

const Database& native_yardstick(const Settings& settings, const Database& database) {
    return database.dialect == Dialect::sqlite ? settings.postgresql : database;
}

void compete(Trial& trial, const Settings& settings, const Contest& contest) {
    const auto enter = [&](const Database& database, const char* name, const Contender& contender) {
        trial.enter(database, name, [=] { return run(contest, database, contender); });
    };
    std::set<std::string> has_native;
    for (const Database& database : settings.databases) {
        enter(database, label::caslock, caslock_locks(trial.table(database, "locks")));
        const Database& server = native_yardstick(settings, database);
        if (!server.location.empty() && has_native.insert(server.name).second) {
            enter(server, label::native, native_locks(server));
        }
        enter(database, label::polling,
              shedlock_pattern(trial.table(database, "polling"), Journal::wal));
    }
    trial.take_turns(settings.rounds);
}

/// Every process takes the lock for 1 ms, again and again, until the time is up.
std::function<void(const Player&)> hammering(Seconds time) {
    return [time](const Player& player) {
        player.hold_for(1ms);
        while (Clock::now() < player.start() + time) player.hold_for(1ms);
    };
}

void require_pace(Trial& trial, const Settings& settings, const Database& database,
                  double times_native) {
    trial.require(database, "times the native lock",
                  trial.value(database, label::caslock, pace) /
                      trial.value(native_yardstick(settings, database), label::native, pace),
                  Bound::at_least, times_native);
}

void steady_contention(const Settings& settings, Report& report, std::size_t processes,
                       Seconds time, double times_native, const std::vector<Metric>& charted) {
    Trial trial{report, fmt::format("{} processes, one name, held 1 ms", processes), charted};
    compete(trial, settings, {processes, hammering(time), time, {pace, jain, stall, lost}});
    for (const Database& database : settings.databases) {
        require_pace(trial, settings, database, times_native);
        trial.require(database, "Jain fairness", trial.value(database, label::caslock, jain),
                      Bound::at_least, 0.95);
    }
}

}  // namespace

void few_contenders(const Settings& settings, Report& report) {
    steady_contention(settings, report, settings.scaled(8), 2 * settings.turn, 0.4, {});
}

void many_contenders(const Settings& settings, Report& report) {
    // Fairness only shows once everyone has had the lock a few times.
    steady_contention(settings, report, settings.scaled(64), 3 * settings.turn, 0.25, {pace, jain});
}

void crowd(const Settings& settings, Report& report) {
    const std::size_t processes = settings.scaled(200);
    Trial trial{report, fmt::format("{} processes arriving at once", processes)};
    compete(trial, settings, {processes, hammering(settings.turn), {}, {pace, stall, lost}});
    for (const Database& database : settings.databases) {
        require_pace(trial, settings, database, 0.1);
        trial.require_at_most(database, label::caslock, stall, 1000);
        trial.require_at_most(database, label::caslock, lost, 0);
    }
}

void long_hold(const Settings& settings, Report& report) {
    constexpr auto hold = 200ms;
    const auto hand_offs = static_cast<std::size_t>(std::max(settings.turn / 100ms, 1.0));
    // Two processes alternate. The waiter's arrivals are spread evenly over the first half of the
    // hold, so that no polling interval is in step with the release.
    const auto alternate = [=](const Player& player) {
        for (std::size_t turn = player.index(); turn <= hand_offs; turn += 2) {
            if (turn > 0) {
                while (player.grants() < turn) std::this_thread::sleep_for(1ms);
                const double share =
                    (static_cast<double>(turn) - 0.5) / static_cast<double>(hand_offs);
                std::this_thread::sleep_for(share * hold / 2);
            }
            player.hold_for(turn < hand_offs ? hold : 0ms);
        }
    };
    Trial trial{report, "Hand-off after a 200 ms hold", {hand_off}};
    compete(trial, settings, {2, alternate, {}, {hand_off, lost}});
    for (const Database& database : settings.databases) {
        trial.require(database, "times quicker than polling",
                      trial.value(database, label::polling, hand_off) /
                          trial.value(database, label::caslock, hand_off),
                      Bound::at_least, database.dialect == Dialect::postgresql ? 15 : 5);
    }
}

}  // namespace bench
