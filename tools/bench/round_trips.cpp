// Counts round trips on the wire, with a proxy in front of the server.
#include "contenders.hpp"
#include "scenarios.hpp"

#include "support/proxy.hpp"

#include <utility>

namespace bench {
namespace {

constexpr Metric to_acquire{"to acquire"};
constexpr Metric to_release{"to release"};
constexpr Metric to_reenter{"to re-enter and leave"};

Readings count_round_trips(const Table& table) {
    constexpr const char* name = "bench.0";
    constexpr int cycles = 50;
    const caslock::test::Proxy proxy{table.database.url()};
    caslock::Client client{proxy.url(), {.table = table.name}};
    caslock::Session session = client.session();
    for (int i = 0; i < 10; ++i) session.acquire(name).release();

    std::size_t seen = proxy.round_trips();
    const auto since_last = [&] {
        const std::size_t before = std::exchange(seen, proxy.round_trips());
        return static_cast<double>(seen - before);
    };
    double acquiring = 0;
    double reentering = 0;
    double releasing = 0;
    for (int i = 0; i < cycles; ++i) {
        caslock::Lock lock = session.acquire(name);
        acquiring += since_last();
        session.acquire(name).release();
        reentering += since_last();
        lock.release();
        releasing += since_last();
    }
    return {{to_acquire, acquiring / cycles},
            {to_release, releasing / cycles},
            {to_reenter, reentering / cycles}};
}

}  // namespace

void round_trips(const Settings& settings, Report& report) {
    std::vector<Database> servers = settings.databases;
    std::erase_if(servers, [](const Database& each) { return each.dialect == Dialect::sqlite; });
    if (servers.empty()) return;

    Trial trial{report, "Round trips for a known name"};
    for (const Database& server : servers) {
        const Table& table = trial.table(server, "locks");
        trial.enter(server, label::caslock, [&table] { return count_round_trips(table); });
    }
    trial.take_turns(settings.rounds);
    for (const Database& server : servers) {
        trial.require_at_most(server, label::caslock, to_acquire, 1);
        trial.require_at_most(server, label::caslock, to_release, 1);
        trial.require_at_most(server, label::caslock, to_reenter, 0);
    }
}

}  // namespace bench
