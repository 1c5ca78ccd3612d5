#include "simulation/simulation.hpp"

#include "simulation/crash_report.hpp"
#include "simulation/describe.hpp"
#include "simulation/faults.hpp"
#include "simulation/liveness.hpp"
#include "simulation/workload.hpp"

namespace caslock::simulation {
namespace {

// Far more than any run needs. It ends one whose clients spin while the time stands still.
constexpr std::size_t max_steps = 500'000;

class Simulation {
public:
    explicit Simulation(World& world) : world_{world} {}

    void run() {
        world_.trace("", [&] { return describe(world_.scenario); });
        for (std::size_t i = 0; i < world_.scenario.clients; ++i) clients_.emplace_back(world_, i);
        workload_.start();
        schedule_faults(world_, clients_);
        run_until(world_.scenario.faults_end);
        finish_work();
        finish_watches();
        finish_background_work();
    }

private:
    void run_until(TrueTime end) {
        while (world_.scheduler.step(end)) {
            if (++steps_ > max_steps) violation("the run takes more than {} steps", max_steps);
        }
    }

    /// Returns whether `reached` came true within `limit`.
    bool run_for(Duration limit, const std::function<bool()>& reached) {
        const auto end = world_.now() + limit;
        while (!reached()) {
            if (world_.now() >= end) return false;
            run_until(world_.now() + 100ms);
        }
        return true;
    }

    // The work is finite, so a bound on the time between answers bounds every wait.
    void finish_work() {
        const auto finished = [&] {
            return workload_.done() && find_pending_call(world_) == nullptr;
        };
        while (!finished()) {
            const auto before = world_.last_answer;
            const auto limit = max_stall(world_);
            if (run_for(limit, [&] { return world_.last_answer != before || finished(); }))
                continue;
            const auto* call = find_pending_call(world_);
            violation("{} is still waiting, and nobody has been answered for {} s",
                      call != nullptr ? call->what : "the workload", seconds(limit));
        }
    }

    void finish_watches() {
        const auto informed = [&] { return find_misinformed_watcher(world_) == nullptr; };
        if (!run_for(world_.scenario.timeout + 2s, informed)) {
            const auto& watcher = *find_misinformed_watcher(world_);
            violation("the watcher of {} in {} was not told who holds it", watcher.name,
                      watcher.process->tag);
        }
        for (auto& client : clients_) {
            for (auto& watcher : world_.history.watchers) {
                if (watcher.process != &client.process) continue;
                client.post([&] { Caller{world_, client}.unwatch(watcher); });
            }
        }
    }

    void finish_background_work() {
        const auto idle = [&] {
            return std::ranges::all_of(clients_, &Client::idle) &&
                   find_pending_call(world_) == nullptr;
        };
        if (!run_for(2 * world_.scenario.timeout + 2s, idle)) {
            const auto busy = std::ranges::find_if_not(clients_, &Client::idle);
            violation("{} does not become idle",
                      busy != clients_.end() ? busy->process.tag : "a caller");
        }
        for (const auto& client : clients_) check_nothing_left(world_, client.process);
    }

    World& world_;
    Clients clients_;
    Workload workload_{world_, clients_};
    std::size_t steps_ = 0;
};

std::string failure_text(std::uint64_t seed, std::string_view what) {
    return fmt::format("seed {}: {}\n  replay: caslock_simulate --from {} --seeds 1 --trace\n",
                       seed, what, seed);
}

}  // namespace

Verdict simulate(std::uint64_t seed, Counts& counts, std::FILE* trace) {
    const CrashReport crash_report{failure_text(seed, "it crashed, or does not end")};
    World world{seed, counts, trace};
    try {
        Simulation{world}.run();
    } catch (const std::exception& error) {
        const auto what = fmt::format("at {:.6f} s, {}", seconds(world.now()), error.what());
        return {world.digest, failure_text(seed, what)};
    }
    return {world.digest};
}

}  // namespace caslock::simulation
