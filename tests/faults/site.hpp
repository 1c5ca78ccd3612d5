#pragma once

#include "crew.hpp"

#include "support/cluster.hpp"
#include "support/database.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

#include <deque>

namespace caslock::faults {

/// A database of one test's own, with a proxy in front of each host for each worker. An engine that
/// cannot be started here gives only a table, and is spared the faults of servers.
class Site {
public:
    explicit Site(test::Backend backend);

    [[nodiscard]] bool has_server() const { return backend_.is_server(); }
    [[nodiscard]] bool is_cluster() const { return cluster_.has_value(); }
    [[nodiscard]] std::string url() const;
    [[nodiscard]] std::string table() const;
    /// One for each worker; none on SQLite. On a cluster, the workers begin at different nodes.
    [[nodiscard]] std::vector<std::string> proxy_urls() const;
    [[nodiscard]] std::vector<std::string> sql_urls() const;
    [[nodiscard]] std::deque<test::Proxy>& proxies(std::size_t worker) {
        return proxies_.at(worker);
    }

    /// The servers that a fault may hit: a pooler has one behind it.
    [[nodiscard]] std::size_t server_count() const;
    /// Runs an action of tools/servers on one of them.
    void control(const std::string& action, std::size_t server) const;

private:
    [[nodiscard]] std::vector<std::string> hosts_of(std::size_t worker) const;

    test::Backend backend_;
    std::optional<test::Database> shared_;
    std::optional<test::Server> server_;
    std::optional<test::Cluster> cluster_;
    std::array<std::deque<test::Proxy>, worker_count> proxies_;
};

}  // namespace caslock::faults
