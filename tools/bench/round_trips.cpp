// Counts round trips on the wire, with a proxy in front of the server.
#include "contenders.hpp"
#include "process.hpp"
#include "scenarios.hpp"

#include "support/eventually.hpp"
#include "support/proxy.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

namespace bench {
namespace {

using caslock::test::Proxy;

constexpr Metric trips{"round trips"};

/// A client behind a proxy, which notes the round trips of each call that counts.
class Meter {
public:
    explicit Meter(const Table& table)
        : proxy_{table.database.url()}, client_{proxy_.url(), {.table = table.name}} {}

    caslock::Client& client() { return client_; }

    /// Of this process alone, so that no earlier round has used them.
    std::vector<std::string> new_names(std::size_t count) {
        std::vector<std::string> names(count);
        for (std::string& name : names) name = fmt::format("bench.{}.{}", getpid(), ++serial_);
        return names;
    }

    void start() { started_ = proxy_.round_trips(); }
    void stop() { counts_.push_back(static_cast<double>(proxy_.round_trips() - started_)); }
    std::vector<double> take_counts() { return std::exchange(counts_, {}); }

private:
    Proxy proxy_;
    caslock::Client client_;
    std::size_t serial_{};
    std::size_t started_{};
    std::vector<double> counts_;
};

/// Makes one call between Meter::start() and stop(), and leaves no lock taken.
using Step = void (*)(Meter&);

void take_and_count(Meter& meter, const std::string& name) {
    meter.start();
    caslock::Lock lock = meter.client().acquire(name);
    meter.stop();
    lock.release();
}

void take_known(Meter& meter) { take_and_count(meter, "bench.0"); }

void take_new(Meter& meter) { take_and_count(meter, meter.new_names(1).front()); }

void release_one(Meter& meter) {
    caslock::Lock lock = meter.client().acquire("bench.0");
    meter.start();
    lock.release();
    meter.stop();
}

void reenter(Meter& meter) {
    caslock::Session session = meter.client().session();
    caslock::Lock lock = session.acquire("bench.0");
    meter.start();
    session.acquire("bench.0").release();
    meter.stop();
    lock.release();
}

void take_set_and_count(Meter& meter, const std::vector<std::string>& names) {
    meter.start();
    std::vector<caslock::Lock> locks = meter.client().acquire_all(names);
    meter.stop();
    caslock::release_all(locks);
}

void take_new_set(Meter& meter) { take_set_and_count(meter, meter.new_names(100)); }

void take_known_set(Meter& meter) {
    const std::vector<std::string> names = meter.new_names(100);
    std::vector<caslock::Lock> locks = meter.client().acquire_all(names);
    caslock::release_all(locks);
    take_set_and_count(meter, names);
}

void release_set(Meter& meter) {
    std::vector<caslock::Lock> locks = meter.client().acquire_all(meter.new_names(100));
    meter.start();
    caslock::release_all(locks);
    meter.stop();
}

struct Call {
    const char* name;
    Step step;
    double most;
    bool headline;
};

constexpr std::array calls{Call{"to take a known name", take_known, 1, true},
                           Call{"to take a new name", take_new, 1, true},
                           Call{"to release", release_one, 1, false},
                           Call{"to re-enter and leave", reenter, 0, false},
                           Call{"to take a free set of 100 known names", take_known_set, 3, false},
                           Call{"to take a free set of 100 new names", take_new_set, 3, true},
                           Call{"to release that set in one call", release_set, 1, true}};

Readings count_round_trips(const Table& table, Step step, std::size_t times) {
    Meter meter{table};
    // The first calls connect and prepare.
    for (std::size_t i = 0; i < times; ++i) step(meter);
    meter.take_counts();
    for (std::size_t i = 0; i < times; ++i) step(meter);
    return {{trips, spread(meter.take_counts()).median}};
}

/// Of all that `use` sends to the URL that it is given, until it has hung up.
double round_trips_of(const Table& table, const std::function<void(const std::string&)>& use) {
    const Proxy proxy{table.database.url()};
    use(proxy.url());
    if (!caslock::test::eventually([&] { return proxy.connections_open() == 0; })) {
        throw std::runtime_error{"a connection stayed open"};
    }
    return static_cast<double>(proxy.round_trips());
}

constexpr const char* cold_run = "of a cold run, beyond a bare login";
constexpr Metric with_login{"with the login and the goodbye"};

Readings count_cold_run(const Table& table) {
    const auto run = [&](const std::string& url) {
        setenv("CASLOCK_URL", url.c_str(), 1);
        run_program({command_path(), "--table", table.name, "run", "bench.0", "--", "true"});
    };
    const auto log_in = [&](const std::string& url) {
        connect({.dialect = table.database.dialect, .location = url});
    };
    run(table.database.url());
    const double all = round_trips_of(table, run);
    return {{trips, all - round_trips_of(table, log_in)}, {with_login, all}};
}

}  // namespace

void round_trips(const Settings& settings, Report& report) {
    if (settings.servers().empty()) return;
    Trial trial{report, "Round trips"};
    for (const Database& server : settings.servers()) {
        const Table& table = trial.table(server, "locks");
        for (const Call& call : calls) {
            trial.enter(server, call.name,
                        [&] { return count_round_trips(table, call.step, settings.scaled(9)); });
        }
        trial.enter(server, cold_run, [&table] { return count_cold_run(table); });
    }
    trial.take_turns(settings.rounds);
    for (const Database& server : settings.servers()) {
        const auto require = [&](const char* name, double most) -> Target& {
            return trial.require(server, name, trial.value(server, name, trips), Bound::at_most,
                                 most);
        };
        for (const Call& call : calls) require(call.name, call.most).headline = call.headline;
        headline(require(cold_run, 5));
    }
}

}  // namespace bench
