// Two releases of the command on one table.
#pragma once

#include "support/backend_test.hpp"
#include "support/process.hpp"

#include <nlohmann/json.hpp>

namespace caslock::test {

using Json = nlohmann::json;

/// One release's command, aimed at a test's table.
class Host {
public:
    /// Takes a version from the file `releases`, or "today". Its jobs find it as $THIS_CASLOCK.
    Host(const std::string& release, const Database& database);

    Outcome run(Command arguments) const;
    [[nodiscard]] Process start(Command arguments) const;
    /// What it prints. Throws unless it exits with 0.
    std::string output(const Command& arguments) const;
    [[nodiscard]] Json status(const std::string& name) const;

    /// A detached hold for an hour. Returns its token.
    std::string acquire(const std::string& name, Command flags = {}) const;
    /// `run`, once it holds the lock. It ends with close_input().
    [[nodiscard]] Process hold(const std::string& name, Command flags = {}) const;
    /// `run -c SCRIPT`, once it is in the queue.
    [[nodiscard]] Process queue_for(const std::string& name, const std::string& script,
                                    Command flags = {}) const;
    /// An SQL session in the sqlite3 shell, once it holds the lock. It reads more SQL from its
    /// input.
    [[nodiscard]] Process session_holding(const std::string& name) const;
    /// Leaves a hold that expired unreleased.
    void abandon(const std::string& name) const;

private:
    std::string folder_;
    std::string program_ = folder_ + "bin/caslock";
    ProcessOptions options_;
};

struct Pairing {
    std::string first;
    std::string second;
    Backend backend;
};
std::ostream& operator<<(std::ostream& out, const Pairing& pairing);

/// Each release first and today's second, on each of these backends.
[[nodiscard]] std::vector<Pairing> upgrades(const std::vector<Backend>& backends);
/// Those, and the reverse.
[[nodiscard]] std::vector<Pairing> both_ways(const std::vector<Backend>& backends);

/// The first host has made the table.
class PairTest : public testing::TestWithParam<Pairing> {
protected:
    explicit PairTest(Isolation isolation = Isolation::table);

    Database database_;
    const Host first_{GetParam().first, database_};
    const Host second_{GetParam().second, database_};
};

}  // namespace caslock::test
