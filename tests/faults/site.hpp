#pragma once

#include "crew.hpp"

#include "support/backend.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

#include <deque>

namespace caslock::faults {

/// A database of one test's own, with a proxy in front of it for each worker.
class Site {
public:
    explicit Site(test::Backend backend);

    [[nodiscard]] bool has_server() const { return server_.has_value(); }
    [[nodiscard]] std::string url() const;
    /// None on SQLite.
    [[nodiscard]] std::vector<std::string> proxy_urls() const;
    [[nodiscard]] test::Proxy& proxy(std::size_t worker) { return proxies_.at(worker); }

    /// The servers that a fault may hit: a pooler has one behind it.
    [[nodiscard]] std::vector<std::string> servers() const;
    /// Runs an action of tools/servers on one of them.
    void control(const std::string& action, const std::string& server) const;

private:
    test::Backend backend_;
    test::TempDir dir_;
    std::optional<test::Server> server_;
    std::deque<test::Proxy> proxies_;
};

}  // namespace caslock::faults
