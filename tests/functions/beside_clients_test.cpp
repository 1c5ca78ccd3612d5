// Sessions and the library's clients on the same locks.
#include "fixture.hpp"

#include <caslock/soci.hpp>

#include <soci/soci.h>

namespace caslock::test {
namespace {

class BesideClients : public FunctionsTest {
protected:
    /// Waits for the end of a lease that nobody renews.
    [[nodiscard]] bool expires(const std::string& name) const {
        return eventually([&] { return !admin_.status(name).holds.at(0).active; });
    }
};
CASLOCK_TEST_ON(BesideClients, postgresql_routes());

TEST_P(BesideClients, ASessionMakesEveryKindOfRequestBusy) {
    client_.acquire("known").release();
    mine_.must("SELECT get_lock('new'), get_lock('known')");
    for (const std::string name : {"new", "known"}) {
        std::promise<std::string> blocker;
        const auto observer = [&](const Event& event) {
            if (event.kind == EventKind::busy) blocker.set_value(event.detail);
        };
        Client fresh{GetParam().url(), {.table = table_, .observer = observer}};
        EXPECT_FALSE(fresh.try_acquire(name));
        EXPECT_EQ(blocker.get_future().get(), "sql-session:" + mine_.pid());

        EXPECT_FALSE(connect().try_acquire(name, {.mode = Mode::shared}));
        EXPECT_FALSE(client_.try_acquire(name, {.wait = 100ms, .mode = Mode::shared, .limit = 2}));
        EXPECT_FALSE(client_.try_acquire(name, {.wait = 100ms, .queue = false}));
        EXPECT_FALSE(client_.try_acquire_all({"free", name}));
        EXPECT_FALSE(admin_.try_acquire_detached(name));
    }
    EXPECT_EQ(mine_("SELECT release_all_locks()"), "2");
    EXPECT_TRUE(client_.try_acquire_all({"free", "new", "known"}));
}

TEST_P(BesideClients, EveryKindOfHoldKeepsASessionOut) {
    auto session = client_.session();
    const auto exclusive = session.acquire("exclusive");
    const auto shared = session.acquire("shared", {.mode = Mode::shared});
    session.acquire("kept", {.min_hold = 1h}).release();
    const auto revoked = session.acquire("revoked", {.renewal = Renewal::manual});
    admin_.revoke("revoked");
    for (const auto* level : isolation_levels) {
        for (const auto* name : {"exclusive", "shared", "kept", "revoked"}) {
            EXPECT_EQ(mine_(fmt::format("BEGIN ISOLATION LEVEL {0}; SELECT get_lock('{1}', 0), "
                                        "is_free_lock('{1}'), release_lock('{1}'), "
                                        "is_used_lock('{1}')",
                                        level, name)),
                      fmt::format("0|0|0|{}", session.id()));
            mine_.must("COMMIT");
        }
    }
    mine_.must("SELECT get_lock('mine')");
    EXPECT_EQ(mine_("SELECT * FROM get_all_locks()"),
              fmt::format("exclusive|{0};kept|{0};mine|{1};revoked|{0};shared|{0}", session.id(),
                          mine_.pid()));
}

TEST_P(BesideClients, AnOldSnapshotHidesNoHolder) {
    client_.acquire("known").release();
    for (const std::string level : {"REPEATABLE READ", "SERIALIZABLE"}) {
        for (const auto& name : {std::string{"known"}, unique_name("new")}) {
            mine_.must("BEGIN ISOLATION LEVEL " + level + "; SELECT 1");
            const auto lock = client_.acquire(name);
            EXPECT_TRUE(contains(mine_("SELECT get_lock('" + name + "', 0)"), "40001"));
            mine_.must("ROLLBACK");
        }
        mine_.must("BEGIN READ ONLY ISOLATION LEVEL " + level);
        EXPECT_TRUE(contains(mine_("SELECT get_lock('known', 0)"), "READ COMMITTED"));
        mine_.must("ROLLBACK");
        EXPECT_EQ(advisory_locks_of(mine_), "0");

        mine_.must("BEGIN ISOLATION LEVEL " + level + "; SELECT get_lock('known', 0)");
        Pending waiter{client_, "known"};
        EXPECT_TRUE(has_waiters("known", 1));
        EXPECT_EQ(mine_("SELECT get_lock('known', 0), release_all_locks()"), "1|2");
        EXPECT_TRUE(waiter.result());
        mine_.must("COMMIT");
    }
}

TEST_P(BesideClients, AWaitingSessionCostsHoldersNoLeaseAndKeepsNewcomersOut) {
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        auto lock = client_.acquire("a", {.lease = 3s, .mode = mode});
        auto answer = start(mine_, "SELECT get_lock('a', 60)");
        // Its quick try also closes the gate for a moment, but gives it no place in the order.
        EXPECT_TRUE(eventually([&] {
            return observer_(
                       "SELECT s.state, wait_event FROM caslock_sessions('a') AS s"
                       " JOIN pg_stat_activity USING (pid)") == "next|PgSleep";
        }));
        auto session = client_.session();
        Pending newcomer{session, "a", {.mode = mode}};
        EXPECT_TRUE(has_waiters("a", 2));
        EXPECT_EQ(observer_("SELECT is_used_lock('a')"),
                  std::to_string(admin_.status("a").holds.at(0).owner_id));

        const auto deadline = lock.deadline();
        EXPECT_TRUE(eventually([&] { return lock.deadline() > deadline; }));
        lock.release();
        EXPECT_EQ(answer.get(), "1");
        EXPECT_FALSE(newcomer.ends_within(100ms));
        mine_.must("SELECT release_lock('a')");
        EXPECT_TRUE(newcomer.result());
    }
}

TEST_P(BesideClients, BothSidesAreServedInArrivalOrder) {
    mine_.must("SELECT get_lock('a')");
    auto rival = connect();
    Pending first{client_, "a"};
    EXPECT_TRUE(has_waiters("a", 1));
    auto second = start(other_, "SELECT get_lock('a', 60)");
    EXPECT_TRUE(is_blocked(other_));
    Pending third{rival, "a"};
    EXPECT_TRUE(has_waiters("a", 3));
    // Longer than a turn, for which the row looks free.
    EXPECT_FALSE(first.ends_within(3500ms));

    EXPECT_EQ(mine_("SELECT release_lock('a'), get_lock('a', 0)"), "1|0");
    auto lock = first.lock();
    EXPECT_TRUE(
        eventually([&] { return observer_("SELECT state FROM caslock_sessions('a')") == "next"; }));
    lock.release();
    EXPECT_EQ(second.get(), "1");
    EXPECT_FALSE(third.ends_within(100ms));
    other_.must("SELECT release_lock('a')");
    EXPECT_TRUE(third.result());
}

TEST_P(BesideClients, ADeadWaiterDelaysASessionForOneTurnOnly) {
    const auto holder = admin_.try_acquire_detached("a").value();
    const Process waiter{{built_path("bin/caslock"), "run", "--table", table_, "a", "true"},
                         {.env = {{"CASLOCK_URL", GetParam().url()}}}};
    EXPECT_TRUE(has_waiters("a", 1));
    waiter.pause();
    admin_.release_detached("a", holder);
    EXPECT_EQ(mine_("SELECT get_lock('a', 8)"), "1");
}

TEST_P(BesideClients, NeitherSideStarvesTheOtherAndNoUpdateIsLost) {
    constexpr int each = 15;
    std::atomic<int> inside = 0;
    std::atomic<int> unfinished = 6;
    const auto end = LeaseClock::now() + patience;
    in_parallel(6, [&](std::size_t thread) {
        auto session = open();
        auto client = connect();
        for (int round = 1; unfinished > 0 && LeaseClock::now() < end; ++round) {
            std::optional<Lock> lock;
            if (thread < 3) {
                ASSERT_EQ(session("SELECT get_lock('a')"), "1");
            } else {
                lock = client.acquire("a", {.mode = thread == 3 ? Mode::shared : Mode::exclusive});
            }
            EXPECT_EQ(++inside, 1);
            std::this_thread::sleep_for(2ms);
            --inside;
            if (!lock) session.must("SELECT release_lock('a')");
            if (round == each) --unfinished;
        }
    });
    EXPECT_LT(LeaseClock::now(), end);
}

TEST_P(BesideClients, AnExpiredHoldPassesOnOnceItsFenceHasEnded) {
    for (const std::string access : {"READ WRITE", "READ ONLY"}) {
        const auto name = unique_name("a");
        const auto lock = client_.acquire(name, {.lease = 3s, .renewal = Renewal::manual});
        Sql work{direct_url_};
        work.execute("BEGIN");
        fence(work.session(), lock);
        ASSERT_TRUE(expires(name));
        mine_.must("BEGIN " + access);
        EXPECT_EQ(mine_("SELECT get_lock('" + name + "', 0.1)"), "0");
        work.execute("COMMIT");
        EXPECT_EQ(mine_("SELECT get_lock('" + name + "', 60)"), "1");
        mine_.must("COMMIT");
    }
}

TEST_P(BesideClients, NoLateWriteRevivesAHoldUnderASession) {
    const auto token = admin_.try_acquire_detached("a", {.lease = min_lease}).value();
    const auto renew = "UPDATE " + table_ + " SET expires_at = expires_at + 3600000000 RETURNING 1";
    ASSERT_TRUE(expires("a"));
    // One that began before the session came, and then one that began after.
    other_.must("BEGIN; " + renew);
    EXPECT_EQ(mine_("SELECT get_lock('a', 0.1)"), "0");
    other_.must("ROLLBACK");
    EXPECT_EQ(mine_("SELECT get_lock('a', 60)"), "1");
    EXPECT_EQ(other_("SET session_replication_role = replica; " + renew), "");
    EXPECT_ERROR(lost, admin_.renew_detached("a", token, 1h));
}

TEST_P(BesideClients, TheLibraryShowsASession) {
    const auto before = client_.acquire("a.1");
    const auto after = client_.acquire("a.3");
    mine_.must("SET application_name = 'billing'");
    mine_.must("SELECT get_lock('a.0'), get_lock('a.2'), get_lock('a.4'), get_lock('b')");
    auto fresh = connect();
    std::string listed;
    Admin{fresh}.list({.prefix = "a."}, [&](const LockInfo& lock) {
        listed += fmt::format("{}{} ", lock.name, lock.holds.at(0).sql_session ? "*" : "");
    });
    EXPECT_EQ(listed, "a.0* a.1 a.2* a.3 a.4* ");

    const auto hold = Admin{fresh}.status("b").holds.at(0);
    EXPECT_TRUE(hold.active && hold.state == HoldState::held && hold.mode == Mode::exclusive);
    EXPECT_TRUE(contains(hold.note, "billing"));
    EXPECT_EQ(UserLocks{fresh}.is_used_lock("B"), std::stoll(mine_.pid()));

    std::atomic<std::size_t> holders = 0;
    const auto watch = fresh.watch("b", [&](auto result) { holders = result.get().size(); });
    EXPECT_TRUE(eventually([&] { return holders == 1; }));
    mine_.must("SELECT release_lock('b')");
    EXPECT_TRUE(eventually([&] { return holders == 0; }));
}

}  // namespace
}  // namespace caslock::test
