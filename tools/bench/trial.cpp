#include "trial.hpp"

#include "process.hpp"

#include <fmt/format.h>

#include <cmath>

namespace bench {
namespace {

void clear(const Table& table) {
    if (table.database.dialect == Dialect::sqlite) {
        for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
            std::filesystem::remove(table.database.location + suffix);
        }
        return;
    }
    const auto connection = connect(table.database);
    connection->run(fmt::format("DROP VIEW IF EXISTS {}_view", table.name));
    connection->run(fmt::format("DROP TABLE IF EXISTS {0}, {0}_meta", table.name));
}

}  // namespace

std::vector<Database> Settings::servers() const {
    std::vector<Database> servers = databases;
    std::erase_if(servers, [](const Database& each) { return each.dialect == Dialect::sqlite; });
    return servers;
}

std::size_t Settings::scaled(std::size_t count) const {
    return static_cast<std::size_t>(std::max(std::round(static_cast<double>(count) * scale), 2.0));
}

Table::Table(Database place, std::string_view purpose)
    : name{fmt::format("caslock_bench_{}", purpose)}, database{std::move(place)} {
    // The pooler may stand in front of the very database that is also measured directly.
    if (database.pooled) name += "_pooled";
    if (database.dialect == Dialect::sqlite) database.location += fmt::format("/{}.db", name);
    clear(*this);
}

Table::~Table() {
    try {
        clear(*this);
    } catch (const std::exception& error) {
        fmt::print(stderr, "cannot remove {} from {}: {}\n", name, database.name, error.what());
    }
}

class Trial::Turn {
public:
    explicit Turn(const Entrant& entrant)
        : child_{[&] {
              for (const Reading& reading : entrant.measure()) {
                  result_->readings.at(result_->count++) = reading;
              }
          }} {}

    std::span<const Reading> finish() {
        child_.join();
        return {result_->readings.data(), result_->count};
    }

private:
    struct Result {
        std::array<Reading, 16> readings;
        std::size_t count;
    };

    Shared<Result> result_;
    Child child_;
};

Trial::Trial(Report& report, std::string title, const std::vector<Metric>& charted)
    : report_{&report}, section_{report.sections.size()} {
    fmt::print(stderr, "{}\n", title);
    report.sections.push_back({.title = std::move(title)});
    for (const Metric& metric : charted) section().charted.emplace_back(metric.name);
}

const Table& Trial::table(const Database& database, std::string_view purpose) {
    return tables_.emplace_back(database, purpose);
}

void Trial::enter(const Database& database, std::string contender,
                  std::function<Readings()> measure) {
    entrants_.push_back({database.name, std::move(contender), std::move(measure)});
}

void Trial::take_turns(std::size_t rounds) {
    for (std::size_t round = 0; round < rounds; ++round) {
        // Every other round runs backwards, so that a drift of the machine favours nobody.
        for (std::size_t i = 0; i < entrants_.size(); ++i) {
            const Entrant& entrant = entrants_[round % 2 == 0 ? i : entrants_.size() - 1 - i];
            Turn turn{entrant};
            record(entrant, turn);
        }
    }
}

void Trial::run_together(std::size_t rounds) {
    for (std::size_t round = 0; round < rounds; ++round) {
        std::deque<Turn> turns;
        for (const Entrant& entrant : entrants_) turns.emplace_back(entrant);
        for (std::size_t i = 0; i < turns.size(); ++i) record(entrants_[i], turns[i]);
    }
}

void Trial::record(const Entrant& entrant, Turn& turn) {
    try {
        for (const Reading& reading : turn.finish()) {
            section().add(entrant.backend, entrant.contender, reading.metric, reading.value);
        }
    } catch (const std::runtime_error& error) {
        section().failures.push_back(
            fmt::format("{}, {}: {}", entrant.backend, entrant.contender, error.what()));
        fmt::print(stderr, "FAILED: {}\n", section().failures.back());
    }
}

double Trial::value(const Database& database, std::string_view contender,
                    const Metric& metric) const {
    return section().value(database.name, contender, metric);
}

Target& Trial::require(const Database& database, std::string what, double measured, Bound bound,
                       double limit) {
    section().targets.push_back({database.name, std::move(what), bound, limit, measured});
    return section().targets.back();
}

Target& Trial::require_at_most(const Database& database, std::string_view contender,
                               const Metric& metric, double limit) {
    return require(database, std::string{metric.name}, value(database, contender, metric),
                   Bound::at_most, limit);
}

Target& Trial::require_ratio(const Database& database, std::string what, const Ratio& ratio,
                             Bound bound, double limit) {
    const double dividend = value(database, ratio.of, ratio.metric);
    const double divisor = value(database, ratio.to, ratio.metric);
    Target& target = require(database, std::move(what), dividend / divisor, bound, limit);
    target.basis = fmt::format("{} / {}", figure(dividend), figure(divisor));
    return target;
}

}  // namespace bench
