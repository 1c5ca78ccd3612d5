// examples/move_to_postgresql, rolled out under load with two versions at a time.
#include "support/backend_test.hpp"
#include "support/process.hpp"
#include "support/psql.hpp"

#include <caslock/functions.hpp>

#include <future>

namespace caslock::test {
namespace {

class MoveToPostgresql : public BackendTest {
protected:
    MoveToPostgresql() : BackendTest{Isolation::database} {}

    [[nodiscard]] Command worker(const std::string& step) const {
        return {built_path("bin/move_to_postgresql"), step, soci_address(old_.url()).options, url(),
                soci_address(url()).options};
    }

    /// Runs `meanwhile` while workers of these steps make their deposits.
    void work(const std::vector<std::string>& steps, const std::function<void()>& meanwhile = {}) {
        constexpr int each = 30;
        std::vector<Process> workers;
        for (const auto& step : steps) {
            workers.emplace_back(worker(step)).write(std::string(each, '\n'));
            workers.back().close_input();
            deposits_ += each;
        }
        ASSERT_TRUE(workers.back().prints("deposited")) << workers.back().err();
        if (meanwhile) meanwhile();
        for (const auto& process : workers) EXPECT_EQ(process.wait(), 0) << process.err();
    }

    /// A caller of the old procedure, who turns to the new one once the account has moved.
    void call_procedures(const std::stop_token& stop) {
        Sql mysql{old_.url()};
        Psql postgresql{url()};
        for (bool moved = false; !stop.stop_requested(); ++deposits_) {
            if (!moved) mysql.execute("CALL deposit(1, @done)");
            moved = moved || mysql.number("SELECT @done") == 0;
            if (moved) postgresql.must("CALL deposit(1)");
        }
    }

    Database old_{backend_named("mariadb"), Isolation::database};
    std::atomic<int> deposits_ = 0;
};
CASLOCK_TEST_ON(MoveToPostgresql,
                backends({"mariadb"}).empty() ? std::vector<Backend>{} : backends({"postgresql"}));

TEST_P(MoveToPostgresql, LosesNoUpdate) {
    const auto source = [](const std::string& file) {
        return read_file(source_path("examples/move_to_postgresql/" + file));
    };
    old_.sql().execute("CREATE TABLE account (balance INT)");
    old_.sql().execute("INSERT INTO account VALUES (0)");
    old_.sql().execute(source("mysql.sql"));
    std::stop_source stop;
    const auto call = [&] { call_procedures(stop.get_token()); };
    std::array callers{std::async(std::launch::async, call), std::async(std::launch::async, call)};
    const std::shared_ptr<void> stop_at_exit{nullptr, [&](void*) { stop.request_stop(); }};
    work({"old", "old"});

    Client client{url()};
    install_functions(client);
    Psql{url()}.must("CREATE TABLE account (balance integer);" + source("postgresql.sql"));
    work({"old", "both"});
    work({"both", "both"}, [&] { EXPECT_EQ(run(worker("move")).err, ""); });
    work({"both", "new"});
    work({"new", "new"});

    stop.request_stop();
    for (auto& caller : callers) caller.get();
    EXPECT_EQ(sql().number("SELECT balance FROM account"), deposits_);
}

}  // namespace
}  // namespace caslock::test
