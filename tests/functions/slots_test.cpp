// What the functions take of the server's own table of locks.
#include "fixture.hpp"

#include "support/server.hpp"
#include "support/url.hpp"

namespace caslock::test {
namespace {

class Slots : public FunctionsTest {
protected:
    /// Ends `calls` at many points, and each time lets go of the whole holds that are left.
    void interrupt(const std::string& calls) {
        for (int round = 0; round < 100; ++round) {
            mine_("SET statement_timeout = 2; SELECT " + calls +
                  " FROM (SELECT md5(random()::text) || md5('') AS n FROM generate_series(1, 8)"
                  " OFFSET 0) AS names");
            while (
                mine_("RESET statement_timeout; SELECT release_all_locks()").starts_with("error")) {
            }
            ASSERT_EQ(advisory_locks_of(mine_), "0");
        }
    }
};
CASLOCK_TEST_ON(Slots, postgresql_servers());

TEST_P(Slots, NoneIsLeftWhereverAGrantOrAReleaseIsCancelled) {
    interrupt("get_lock(n, 0), get_lock('a', 0), release_lock(n), release_lock('a')");
}

TEST_P(Slots, NoneIsLeftWhereverAWaitIsCancelled) {
    other_.must("SELECT get_lock(repeat('busy', 16))");
    // At this level every grant takes the path of a wait.
    mine_.must("SET default_transaction_isolation = 'repeatable read'");
    interrupt("get_lock(n, 1), get_lock(repeat('busy', 16), 0), release_lock(n)");
}

class Budget : public testing::TestWithParam<Backend> {};
CASLOCK_TEST_ON(Budget, backends({"postgresql"}));

TEST_P(Budget, IsSharedByAllDatabasesAndLeavesTheServerRoom) {
    const Server server{"postgresql", {"-c", "max_connections=100"}};
    auto elsewhere = Url::parse(server.url());
    elsewhere.database = "postgres";
    for (const auto& url : {server.url(), elsewhere.str()}) {
        Client client{url, {.timeout = max_timeout}};
        install_functions(client);
    }
    Psql first{server.url()};
    Psql second{elsewhere.str()};
    const auto long_names = [](int from, int to) {
        return fmt::format(
            "SELECT sum(get_lock(md5(i::text) || md5(i || '.'))) FROM generate_series({}, {}) AS i",
            from, to);
    };
    // The 320 of the manual.
    EXPECT_EQ(first(long_names(1, 200)), "200");
    EXPECT_EQ(second(long_names(201, 320)), "120");
    for (auto* session : {&first, &second}) {
        const auto refusal = (*session)("SELECT get_lock('a', 0)");
        EXPECT_TRUE(contains(refusal, "53400"));
        EXPECT_TRUE(contains(refusal, "budget of 4800"));
        EXPECT_TRUE(contains(refusal, "raise max_locks_per_transaction"));
    }
    EXPECT_EQ(first(long_names(1, 1)), "1");
    EXPECT_EQ(first("SELECT count(*) FROM get_all_locks()"), "200");
    EXPECT_TRUE(Client{server.url()}.try_acquire("a"));
    // The last quarter is there for other work.
    EXPECT_EQ(first("SELECT count(pg_advisory_xact_lock(i)) FROM generate_series(1, 1600) AS i"),
              "1600");
    EXPECT_EQ(first("SELECT release_all_locks()"), "201");
    EXPECT_EQ(second("SELECT get_lock('a', 0), release_all_locks()"), "1|121");

    // Nor does a session get more by asking as fast as it can, and rolling back.
    EXPECT_TRUE(contains(first("BEGIN;" + long_names(1, 1000)), "53400"));
    EXPECT_EQ(first("ROLLBACK; SELECT release_all_locks()"), "320");
}

}  // namespace
}  // namespace caslock::test
