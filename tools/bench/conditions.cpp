#include "conditions.hpp"

#include "peers.hpp"

#include <caslock/types.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace bench {
namespace {

std::string processor() {
    std::ifstream info{"/proc/cpuinfo"};
    for (std::string line; std::getline(info, line);) {
        if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
    }
    return "an unnamed processor";
}

/// What a durable write costs, which decides most comparisons with the native locks.
Milliseconds sync_time(const std::filesystem::path& directory) {
    const auto path = directory / "caslock_bench_sync";
    const int file = creat(path.c_str(), S_IRUSR | S_IWUSR);
    std::vector<double> times(51);
    for (double& time : times) {
        const auto start = Clock::now();
        if (pwrite(file, "x", 1, 0) != 1 || fdatasync(file) != 0) {
            throw std::system_error{errno, std::generic_category(),
                                    "cannot write " + path.string()};
        }
        time = Milliseconds{Clock::now() - start}.count();
    }
    close(file);
    std::filesystem::remove(path);
    return Milliseconds{spread(times).median};
}

std::string describe(Database database) {
    const char* query = "SELECT sqlite_version()";
    if (database.dialect == Dialect::sqlite) {
        database.location = ":memory:";
    } else if (database.dialect == Dialect::postgresql) {
        query =
            "SELECT concat(current_setting('server_version'), ', with fsync=', "
            "current_setting('fsync'), ' and synchronous_commit=', "
            "current_setting('synchronous_commit'))";
    } else {
        query =
            "SELECT concat(version(), ', with innodb_flush_log_at_trx_commit=', "
            "@@innodb_flush_log_at_trx_commit, ' and log_bin=', @@log_bin)";
    }
    if (database.pooled) database.name += ", in front of PostgreSQL";
    return fmt::format("{} {}.", database.name, connect(database)->run(query));
}

}  // namespace

std::vector<std::string> describe_conditions(const Settings& settings) {
    double load = 0;
    getloadavg(&load, 1);
    std::vector<std::string> conditions{
        fmt::format("{} cores of {}.", std::thread::hardware_concurrency(), processor()),
        fmt::format("caslock {}, build type {}. Turns of {} s, scale {}.", caslock::version(),
                    BENCH_BUILD_TYPE, settings.turn.count(), settings.scale)};
    for (const Database& database : settings.databases) conditions.push_back(describe(database));
    if (settings.jvm != nullptr) conditions.push_back(describe_peers(settings));
    conditions.push_back(fmt::format("At the start, the load was {:.1f} and a sync took {} ms.",
                                     load, figure(sync_time(settings.directory).count())));
    return conditions;
}

}  // namespace bench
