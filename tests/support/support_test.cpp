// A fault that is never injected would let every test of it pass, so the harness is tested too.
#include "support/backend_test.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

#include <csignal>
#include <future>

namespace caslock::test {
namespace {

using namespace std::chrono_literals;

TEST(Processes, GiveOutputAndStatus) {
    const auto outcome = run({"sh", "-c", "echo $A; echo b >&2; exit 3"}, {.env = {{"A", "a"}}});
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(outcome.out, "a\n");
    EXPECT_EQ(outcome.err, "b\n");
    EXPECT_EQ(Process::fork([] { return 5; }).wait(), 5);
}

TEST(Processes, TakeInputAndSignals) {
    const Process cat{{"cat"}};
    cat.write("hello");
    ASSERT_TRUE(cat.prints("hello"));
    cat.signal(SIGTERM);
    EXPECT_EQ(cat.wait(), 128 + SIGTERM);
}

class Databases : public BackendTest {};
CASLOCK_TEST_ON(Databases, all_backends());

TEST_P(Databases, LeaveNothingBehind) {
    for (const auto isolation : {Isolation::table, Isolation::database}) {
        std::optional<Database> own{std::in_place, backend(), isolation};
        const auto own_url = own->url();
        const auto query = "SELECT count(*) FROM " + own->table();
        own->sql().execute("CREATE TABLE " + own->table() + " (n INT)");
        own->sql().execute("CREATE VIEW " + own->table() + "_view AS " + query);
        EXPECT_EQ(Sql{own_url}.number(query), 0);
        own.reset();
        // PgBouncer would wait for a missing database to come back.
        const bool pooled = backend().name == "pgbouncer" && isolation == Isolation::database;
        if (pooled) continue;
        EXPECT_ANY_THROW(Sql{own_url}.execute(query));
    }
}

class Proxies : public BackendTest {
protected:
    Proxies() { sql().execute("CREATE TABLE " + table() + " (n INT PRIMARY KEY)"); }
    void insert() { far.execute("INSERT INTO " + table() + " VALUES (1)"); }
    std::int64_t rows() { return sql().number("SELECT count(*) FROM " + table()); }

    Proxy proxy{url()};
    Sql far{proxy.url()};
};
CASLOCK_TEST_ON(Proxies, server_backends());

TEST_P(Proxies, CountAndDelayRoundTrips) {
    const auto before = proxy.round_trips();
    const auto start = std::chrono::steady_clock::now();
    proxy.delay(Flow::both, 50ms);
    insert();
    EXPECT_GE(std::chrono::steady_clock::now() - start, 100ms);
    EXPECT_EQ(proxy.round_trips() - before, 1);
    EXPECT_EQ(proxy.connections_open(), 1);
}

TEST_P(Proxies, HoldRequestsUntilHealed) {
    proxy.freeze();
    auto done = std::async(std::launch::async, [&] { insert(); });
    EXPECT_EQ(done.wait_for(200ms), std::future_status::timeout);
    EXPECT_EQ(rows(), 0);
    proxy.heal();
    done.get();
    EXPECT_EQ(rows(), 1);
}

TEST_P(Proxies, DropReplies) {
    proxy.drop(Flow::replies);
    auto done = std::async(std::launch::async, [&] { insert(); });
    EXPECT_TRUE(eventually([&] { return rows() == 1; }));
    proxy.kill_connections();
    EXPECT_ANY_THROW(done.get());
}

TEST_P(Proxies, CutOneReplyAndRefuse) {
    proxy.on_request("INSERT", [&] { proxy.cut_at_reply(); });
    EXPECT_EQ(far.number("SELECT 7"), 7);
    EXPECT_ANY_THROW(insert());
    EXPECT_EQ(rows(), 1);
    proxy.refuse();
    EXPECT_ANY_THROW(Sql{proxy.url()});
    proxy.heal();
    EXPECT_EQ(Sql{proxy.url()}.number("SELECT 7"), 7);
}

TEST(Filter, LeavesOutASuiteOnlyForOneCaseOfAnother) {
    for (const auto* filter : {"Lease.RunsOut/sqlite", "", "*", "L?ase.RunsOut/sqlite",
                               "Wait.Ends/sqlite:Lease.RunsOut/sqlite", "-Wait.Ends/sqlite"}) {
        EXPECT_TRUE(may_select(filter, "Lease")) << filter;
    }
    EXPECT_FALSE(may_select("Wait.Ends/sqlite", "Lease"));
    EXPECT_FALSE(may_select("Leases.RunOut/sqlite", "Lease"));
}

class Servers : public testing::TestWithParam<Backend> {};
CASLOCK_TEST_ON(Servers, backends({"postgresql", "mariadb"}));

TEST_P(Servers, KeepDataAndPortOverACrash) {
    Server server{GetParam().name};
    const auto url = server.url();
    Sql{url}.execute("CREATE TABLE kept AS SELECT 7 AS n");
    server.crash();
    EXPECT_ANY_THROW(Sql{url});
    server.start();
    EXPECT_EQ(Sql{url}.number("SELECT n FROM kept"), 7);
}

}  // namespace
}  // namespace caslock::test
