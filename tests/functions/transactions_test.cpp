// The next holder sees the work of the last, wherever their transactions begin and end.
#include "fixture.hpp"

namespace caslock::test {
namespace {

class Transactions : public FunctionsTest {
protected:
    Transactions() { mine_.must("CREATE TABLE orders (id integer)"); }

    /// Sends `ask` while another session holds "a", which then adds an order and lets go.
    std::string after_a_wait(const std::string& ask) {
        other_.must("SELECT get_lock('a')");
        auto answer = start(mine_, ask);
        EXPECT_TRUE(is_blocked(mine_));
        other_.must("INSERT INTO orders VALUES (1)");
        other_.must("SELECT release_lock('a')");
        return answer.get();
    }
};
CASLOCK_TEST_ON(Transactions, postgresql_servers());

TEST_P(Transactions, OneThatHasWrittenKeepsAReleasedLockToItsEnd) {
    for (const auto* release : {"release_lock('a')", "release_all_locks()"}) {
        mine_.must("BEGIN; SELECT get_lock('a'); INSERT INTO orders VALUES (1)");
        EXPECT_EQ(mine_(fmt::format("SELECT {}", release)), "1");
        EXPECT_EQ(mine_("SELECT get_lock('a', 0), release_lock('a'), release_lock('a')"), "1|1|0");
        EXPECT_EQ(other_("SELECT get_lock('a', 0), is_used_lock('a')"), "0|" + mine_.pid());
        EXPECT_FALSE(client_.try_acquire("a"));
        auto seen = start(other_, "SELECT get_lock('a', 60); SELECT count(*) FROM orders");
        EXPECT_TRUE(is_blocked(other_));
        mine_.must("COMMIT");
        EXPECT_EQ(seen.get(), "1");
        EXPECT_EQ(advisory_locks_of(mine_), "0");
        other_.must("TRUNCATE orders; SELECT release_lock('a')");
    }
    // A lock that it never had stays free.
    mine_.must("BEGIN; INSERT INTO orders VALUES (1); SELECT release_lock('b')");
    EXPECT_EQ(other_("SELECT get_lock('b', 0)"), "1");
    mine_.must("ROLLBACK");
}

TEST_P(Transactions, AFunctionThatReleasesBeforeItsCommitLosesNoUpdate) {
    mine_.must(
        "INSERT INTO orders VALUES (0); CREATE FUNCTION add_one() RETURNS void LANGUAGE plpgsql AS"
        " $$ DECLARE old integer; BEGIN PERFORM get_lock('a'); old := (SELECT id FROM orders);"
        " UPDATE orders SET id = old + 1; PERFORM release_lock('a'), pg_sleep(0.002); END $$");
    in_parallel(3, [&](std::size_t) {
        auto session = open();
        for (int round = 0; round < 20; ++round) session.must("SELECT add_one()");
    });
    EXPECT_EQ(mine_("SELECT id FROM orders"), "60");
}

TEST_P(Transactions, OneWhoseSnapshotGrewOldInAWaitIsToldToRunAgain) {
    for (const std::string level : {"REPEATABLE READ", "SERIALIZABLE"}) {
        EXPECT_TRUE(contains(
            after_a_wait("BEGIN ISOLATION LEVEL " + level + "; SELECT get_lock('a')"), "40001"));
        mine_.must("ROLLBACK");
        EXPECT_EQ(advisory_locks_of(mine_), "0");
    }
    mine_.must("SET default_transaction_isolation = 'repeatable read'");
    mine_.must("BEGIN");
    EXPECT_TRUE(contains(after_a_wait("SELECT get_lock('a')"), "before BEGIN"));
    mine_.must("ROLLBACK");

    EXPECT_EQ(after_a_wait("SELECT get_lock('a')"), "1");
    EXPECT_EQ(mine_("SELECT count(*) FROM orders"), "4");
}

}  // namespace
}  // namespace caslock::test
