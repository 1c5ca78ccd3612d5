// Sessions that wait.
#include "fixture.hpp"
#include "support/url.hpp"

#include <csignal>

namespace caslock::test {
namespace {

class Waiting : public FunctionsTest {
protected:
    /// Runs `check` while a session holds "a", and again while a client does.
    void behind_either_holder(const std::function<void()>& check) {
        other_.must("SELECT get_lock('a')");
        check();
        other_.must("SELECT release_lock('a')");
        const auto lock = client_.acquire("a");
        check();
    }

    /// `wait` must give `answer`, and leave the session's open transaction as it was.
    void expect_no_trace(const std::function<std::string()>& wait, const std::string& answer) {
        const auto* const state =
            "SELECT current_setting('lock_timeout'), current_setting('search_path'), "
            "current_setting('row_security'), current_setting('client_min_messages'), (SELECT "
            "count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype IN ('advisory', "
            "'relation')), (SELECT count(*) FROM work)";
        mine_.must("BEGIN; CREATE TEMP TABLE work AS SELECT 1; SET LOCAL lock_timeout = '7ms'");
        const auto before = mine_.must(state);
        EXPECT_EQ(wait(), answer);
        EXPECT_EQ(mine_(state), before);
        mine_.must("ROLLBACK");
    }
};
CASLOCK_TEST_ON(Waiting, postgresql_servers());

TEST_P(Waiting, EndsWithZeroAtItsTimeout) {
    behind_either_holder([&] {
        const auto began = LeaseClock::now();
        expect_no_trace([&] { return mine_("SELECT get_lock('a', '0.2')"); }, "0");
        EXPECT_GE(LeaseClock::now() - began, 200ms);
    });
}

TEST_P(Waiting, EndsWithNullWhenCancelled) {
    behind_either_holder([&] {
        const auto cancelled = [&] {
            auto answer = start(mine_, "SELECT get_lock('a')");
            // It shows for a moment during its quick try, which a cancel would fail.
            const auto waits = fmt::format(
                "SELECT count(*) FROM caslock_sessions('a') WHERE pid = {} AND since < now() - "
                "interval '0.5 s'",
                mine_.pid());
            EXPECT_TRUE(eventually([&] { return observer_(waits) == "1"; }));
            mine_.cancel();
            return answer.get();
        };
        expect_no_trace(cancelled, "NULL");
        EXPECT_TRUE(contains(mine_.notices(), "get_lock gives NULL: canceling statement"));
    });
}

TEST_P(Waiting, IsServedInOrderAndNeverKeepsTheHolderFromReentering) {
    mine_.must("SELECT get_lock('a')");
    auto third = open();
    auto second_answer = start(other_, "SELECT get_lock('a', 60)");
    EXPECT_TRUE(is_blocked(other_));
    auto third_answer = start(third, "SELECT get_lock('a', -0.5)");
    EXPECT_TRUE(is_blocked(third));
    EXPECT_EQ(mine_("SELECT get_lock('a', 0), release_all_locks()"), "1|2");
    EXPECT_EQ(second_answer.get(), "1");
    EXPECT_EQ(other_("SELECT release_lock('a')"), "1");
    EXPECT_EQ(third_answer.get(), "1");
}

TEST_P(Waiting, InACycleFailsTheSessionThatClosedItWhichKeepsItsLocks) {
    auto third = open();
    // So the server itself would fail nobody.
    for (auto* session : {&mine_, &other_, &third}) {
        session->must("SET deadlock_timeout = '10min'");
    }
    mine_.must("SELECT get_lock('a')");
    other_.must("SELECT get_lock('b')");
    third.must("SELECT get_lock('c')");
    auto second_answer = start(other_, "SELECT get_lock('a', 60), release_all_locks()");
    EXPECT_TRUE(is_blocked(other_));
    auto third_answer = start(third, "SELECT get_lock('b', 60)");
    EXPECT_TRUE(is_blocked(third));
    EXPECT_EQ(mine_("SELECT get_lock('b', 0)"), "0");
    EXPECT_TRUE(contains(mine_("SELECT get_lock('b', 20)"), "40P01"));
    EXPECT_TRUE(contains(mine_("SELECT get_lock('c', 20)"), "40P01"));
    EXPECT_EQ(mine_("SELECT release_all_locks()"), "1");
    EXPECT_EQ(second_answer.get(), "1|2");
    EXPECT_EQ(third_answer.get(), "1");
    EXPECT_EQ(advisory_locks_of(mine_), "0");
}

TEST_P(Waiting, OrWorkingAClientThatDiesKeepsNoLock) {
    other_.must("SELECT get_lock('b')");
    for (const auto* statement : {"SELECT get_lock('b')", "SELECT pg_sleep(600)"}) {
        const Process client{{"psql", "-X", without_own_parameters(direct_url_), "-c",
                              "SET search_path = " + schema_.name(), "-c", "SELECT get_lock('a')",
                              "-c", statement}};
        ASSERT_TRUE(eventually([&] {
            return observer_(
                       "SELECT wait_event IN ('advisory', 'PgSleep') FROM pg_stat_activity"
                       " WHERE pid = is_used_lock('a')") == "t";
        }));
        client.signal(SIGKILL);
        EXPECT_EQ(mine_("SELECT get_lock('a', 60), release_lock('a')"), "1|1");
    }
}

TEST_P(Waiting, InACycleThroughATableLockFailsToo) {
    mine_.must("CREATE TABLE accounts (id integer)");
    mine_.must("BEGIN; LOCK TABLE accounts");
    other_.must("SET deadlock_timeout = '10min'; SELECT get_lock('a')");
    auto answer = start(other_, "SELECT count(*) FROM accounts");
    EXPECT_TRUE(is_blocked(other_));
    EXPECT_TRUE(contains(mine_("SELECT get_lock('a', 60)"), "deadlock"));
    EXPECT_EQ(answer.get(), "0");
    mine_.must("ROLLBACK");
}

TEST_P(Waiting, ForALockedLockTableIsNotCalledBusy) {
    other_.must("BEGIN; LOCK TABLE " + table_);
    observer_.must("SET default_transaction_isolation = 'repeatable read'");
    auto answer = start(observer_, "SELECT get_lock('b', 0)");
    EXPECT_EQ(mine_("SELECT get_lock('a', 0)"), "NULL");
    EXPECT_EQ(answer.get(), "NULL");
    EXPECT_EQ(advisory_locks_of(mine_), "0");
    other_.must("ROLLBACK");
}

}  // namespace
}  // namespace caslock::test
