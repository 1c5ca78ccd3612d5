#include "fixture.hpp"

#include <algorithm>

namespace caslock::test {
namespace {

std::map<std::string, Database> databases;
std::vector<Worker> running_workers;

}  // namespace

CASLOCK_TEST_ON(Clients, backends({"postgresql", "pgbouncer", "mariadb", "mysql"}));

void set_up_for_clients(const std::string& url) {
    const auto init = run({built_path("bin/caslock"), "init", "--sql-leases", "--db", url});
    if (init.status != 0) throw std::runtime_error{init.err};
    Sql{url}.execute("CREATE TABLE ledger (seen bigint, token bigint)");
}

std::string Clients::shared_database() {
    const auto [entry, is_new] =
        databases.try_emplace(GetParam().name, GetParam(), Isolation::database);
    if (is_new) set_up_for_clients(entry->second.url());
    return entry->second.url();
}

void Clients::TearDownTestSuite() {
    running_workers.clear();
    databases.clear();
}

void Clients::TearDown() {
    // A failed case may have left one paused or stuck.
    if (HasFailure()) running_workers.clear();
    for (auto& worker : running_workers) worker.close_clients();
}

std::vector<Worker>& Clients::workers() {
    if (running_workers.empty()) {
        for (const auto* language : {"java", "go", "node"}) running_workers.emplace_back(language);
    }
    return running_workers;
}

void Clients::in_each_language(const Scenario& scenario) {
    std::vector<std::jthread> threads;
    for (auto& worker : workers()) {
        threads.emplace_back([&] {
            SCOPED_TRACE(worker.language());
            EXPECT_NO_THROW(scenario(worker, unique_name(worker.language())));
        });
    }
}

LockInfo Clients::status(const std::string& name) { return Admin{library_}.status(name); }

bool Clients::is_taken(const std::string& name) {
    return std::ranges::any_of(status(name).holds, &HoldInfo::active);
}

bool Clients::gets_waiters(const std::string& name, std::size_t count) {
    return eventually([&] { return status(name).waiters.size() == count; });
}

}  // namespace caslock::test
