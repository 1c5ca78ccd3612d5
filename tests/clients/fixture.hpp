#pragma once

#include "support/backend_test.hpp"
#include "worker.hpp"

#include <caslock/admin.hpp>

namespace caslock::test {

/// Installs the routines, and makes the table `ledger (seen, token)`.
void set_up_for_clients(const std::string& url);

/// The cases of one process share the workers, and a database on each backend.
class Clients : public testing::TestWithParam<Backend> {
public:
    static void TearDownTestSuite();

protected:
    using Scenario = std::function<void(Worker& worker, const std::string& name)>;

    void TearDown() override;

    [[nodiscard]] static std::vector<Worker>& workers();
    /// Runs in all languages at once, each with a new lock name.
    static void in_each_language(const Scenario& scenario);

    [[nodiscard]] const std::string& url() const { return url_; }
    [[nodiscard]] Client& library() { return library_; }
    [[nodiscard]] LockInfo status(const std::string& name);
    [[nodiscard]] bool is_taken(const std::string& name);
    [[nodiscard]] bool gets_waiters(const std::string& name, std::size_t count);

private:
    static std::string shared_database();

    std::string url_{shared_database()};
    Client library_{url_, {.timeout = max_timeout}};
};

}  // namespace caslock::test
