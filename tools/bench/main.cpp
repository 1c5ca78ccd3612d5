#include "conditions.hpp"
#include "scenarios.hpp"

#include "support/files.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <fstream>

namespace bench {
namespace {

using caslock::test::read_file;
using caslock::test::write_file;

struct Scenario {
    const char* name;
    void (*run)(const Settings&, Report&);
    /// The others compare with native locks and prepared statements, which a pooler breaks.
    bool on_pooler{};
};

// Those that leave the servers with much to write back come last.
constexpr std::array scenarios{
    Scenario{"round-trips", round_trips},
    Scenario{"one-thread", one_thread},
    Scenario{"python", python},
    Scenario{"threads", many_threads},
    Scenario{"new-names", new_names},
    Scenario{"functions", functions},
    Scenario{"command", command},
    Scenario{"contend-8", few_contenders},
    Scenario{"contend-64", many_contenders},
    Scenario{"contend-200", crowd},
    Scenario{"long-hold", long_hold},
    Scenario{"readers", readers, true},
    Scenario{"waiting-runs", waiting_runs, true},
    Scenario{"waiters", waiters, true},
    Scenario{"waiter-growth", waiter_growth, true},
    Scenario{"full-table", full_table},
    Scenario{"held", held_locks},
    Scenario{"reap", reaping},
};

struct Request {
    Settings settings{};
    std::vector<std::string> scenarios{};
    std::vector<std::string> backends{"postgresql", "pgbouncer", "mariadb", "sqlite"};
    std::string from{};
    std::string json{};
    std::string page{};
};

void declare_options(CLI::App& app, Request& request) {
    Settings& settings = request.settings;
    for (const Scenario& scenario : scenarios) request.scenarios.emplace_back(scenario.name);
    const auto some_of = [&](const char* name, std::vector<std::string>& all, const char* help) {
        app.add_option(name, all, help)
            ->delimiter(',')
            ->transform(CLI::IsMember(all, CLI::ignore_case));
    };
    const auto seconds = [&](const char* name, Seconds& time, double least, const char* help) {
        app.add_option_function<double>(
               name, [&time](double value) { time = Seconds{value}; }, help)
            ->check(CLI::Range(least, 60.0))
            ->default_str(figure(time.count()));
    };
    some_of("-s,--scenario", request.scenarios, "Run only these");
    some_of("-b,--backend", request.backends, "Use only these");
    app.add_option("--rounds", settings.rounds, "Turns for each contender")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    app.add_option("--long-rounds", settings.long_rounds, "The same for held, reap and the crowds")
        ->check(CLI::Range(1, 1000))
        ->capture_default_str();
    seconds("--seconds", settings.turn, 0.01, "The length of a turn");
    seconds("--lease", settings.held_lease, 1, "The lease in the scenario held, in seconds");
    app.add_option("--scale", settings.scale, "Shrinks the counts of threads, processes and rows")
        ->check(CLI::Range(0.0001, 1.0))
        ->capture_default_str();
    app.add_option("--json", request.json, "Write every sample and verdict to this file");
    app.add_option("--page", request.page,
                   "Replace the figures in this Markdown page, and draw its chart beside it")
        ->check(CLI::ExistingFile);
    app.add_option("--from", request.from, "Show this JSON file of an earlier run; measure nothing")
        ->check(CLI::ExistingFile);
}

std::string variable(const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr ? value : "";
}

bool contains(const std::vector<std::string>& names, const std::string& name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

Report measure(const Request& request) {
    const caslock::test::TempDir directory;
    Settings settings = request.settings;
    settings.directory = directory.path();
    settings.postgresql = {"PostgreSQL", Dialect::postgresql, variable("CASLOCK_TEST_POSTGRESQL")};
    const auto offer = [&](const char* backend, const Database& database) {
        if (!contains(request.backends, backend)) return;
        if (database.location.empty()) {
            throw std::runtime_error{fmt::format(
                "{} has no URL; tools/dev bench starts the servers, and --help names the variables",
                database.name)};
        }
        settings.databases.push_back(database);
    };
    offer("postgresql", settings.postgresql);
    offer("pgbouncer",
          {"PgBouncer", Dialect::postgresql, variable("CASLOCK_TEST_PGBOUNCER"), true});
    offer("mariadb", {"MariaDB", Dialect::mysql, variable("CASLOCK_TEST_MARIADB")});
    offer("sqlite", {"SQLite", Dialect::sqlite, settings.directory});

    Report report{.conditions = describe_conditions(settings)};
    for (const Scenario& scenario : scenarios) {
        if (!contains(request.scenarios, scenario.name)) continue;
        Settings own = settings;
        if (!scenario.on_pooler) std::erase_if(own.databases, std::mem_fn(&Database::pooled));
        if (own.databases.empty()) continue;
        const auto start = Clock::now();
        try {
            scenario.run(own, report);
        } catch (const std::runtime_error& error) {
            report.failures.push_back(fmt::format("{}: {}", scenario.name, error.what()));
        }
        fmt::print(stderr, "  {} took {:.0f} s\n", scenario.name,
                   Seconds{Clock::now() - start}.count());
    }
    return report;
}

int serve(const Request& request) {
    // Mistakes in the outputs should show before the run, not after it.
    if (!request.page.empty()) with_figures(read_file(request.page), "");
    if (!request.json.empty() && !std::ofstream{request.json, std::ios::app}) {
        throw std::runtime_error{"cannot write " + request.json};
    }

    const Report report =
        request.from.empty() ? measure(request) : from_json(read_file(request.from));
    const std::string tables = to_markdown(report);
    fmt::print("{}", tables);
    if (!request.json.empty()) write_file(request.json, to_json(report));
    if (!request.page.empty()) {
        const auto chart = std::filesystem::path{request.page}.replace_extension("svg");
        write_file(chart, to_svg(report));
        write_file(request.page,
                   with_figures(read_file(request.page),
                                fmt::format("![Bar charts of the tables below]({})\n\n{}",
                                            chart.filename().string(), tables)));
    }
    return report.failures.empty() ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
    CLI::App app{
        "Measures caslock beside other locks, and holds the figures against its targets.\n"
        "Exits with 1 if a turn fails or two holds overlap, but not for a missed target."};
    app.footer(
        "The servers are those of CASLOCK_TEST_POSTGRESQL, CASLOCK_TEST_PGBOUNCER and\n"
        "CASLOCK_TEST_MARIADB, each SCHEME://USER:PASSWORD@HOST:PORT/DATABASE. SQLite files go\n"
        "under TMPDIR, as does the PostgreSQL that the scenario waiting-runs starts.\n\n"
        "Example: tools/dev bench -s threads -b postgresql --rounds 5 --seconds 2");
    bench::Request request;
    bench::declare_options(app, request);
    CLI11_PARSE(app, argc, argv);
    return bench::serve(request);
} catch (const std::exception& error) {
    std::cerr << "caslock_bench: " << error.what() << '\n';
    return 1;
}
