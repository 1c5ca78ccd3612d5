// A primary whose commits wait for a standby that is down.
#include "harness/own_server.hpp"

namespace caslock::test {
namespace {

class MissingStandby : public OwnServerTest {
protected:
    MissingStandby() {
        client_.acquire("job").release();
        client_.close();
        if (!on_postgresql()) {
            sql_.execute("SET GLOBAL rpl_semi_sync_master_enabled = 1");
            return;
        }
        sql_.execute("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
        // The warning must get through all the same.
        sql_.execute("ALTER SYSTEM SET client_min_messages = error");
        sql_.execute("SELECT pg_reload_conf()");
        EXPECT_TRUE(eventually([&] {
            Client probe{server_.url(), {.timeout = 1s}};
            return throws(ErrorKind::unavailable, "",
                          [&] { std::ignore = probe.try_acquire("probe"); });
        }));
    }
    void TearDown() override { server_.crash(); }

    std::int64_t waiting_commits(const std::string& what = "count(*)") {
        return sql_.number("SELECT " + what +
                           (on_postgresql()
                                ? " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
                                : " FROM information_schema.processlist"
                                  " WHERE state LIKE '%semi-sync%' OR state = 'Commit'"));
    }

    void cancel_waiting_commits() {
        if (on_postgresql()) {
            std::ignore = waiting_commits("count(pg_cancel_backend(pid))");
        } else if (const auto id = waiting_commits("coalesce(max(id), 0)"); id != 0) {
            // It may have ended meanwhile.
            sql_.execute("BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1094 DO 0; KILL QUERY " +
                         std::to_string(id) + "; END");
        }
    }

    Server server_{GetParam().name, on_postgresql()
                                        ? Names{}
                                        : Names{"--log-bin=log", "--server-id=1",
                                                "--rpl-semi-sync-master-timeout=1000000000",
                                                "--rpl-semi-sync-master-wait-point=AFTER_SYNC"}};
    Client client_{server_.url(), {.timeout = max_timeout}};
    Sql sql_{server_.url()};
};
CASLOCK_TEST_ON(MissingStandby, backends({"postgresql", "pgbouncer", "mariadb"}));

TEST_P(MissingStandby, GrantsNothingThoughTheWaitIsCancelled) {
    Client client{server_.url(), {.timeout = max_timeout}};
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        Pending request{client, mode == Mode::shared ? "read" : "job", {.wait = 1ms, .mode = mode}};
        ASSERT_TRUE(eventually([&] {
            cancel_waiting_commits();
            return request.ends_within(20ms);
        }));
        EXPECT_ERROR(unavailable, request.result());
    }
}

TEST_P(MissingStandby, IsNamedAndLetsNoBackendsPileUp) {
    constexpr std::size_t clients = 4;
    for (int round = 0; round < 3; ++round) {
        in_parallel(clients, [&](std::size_t) {
            Client hasty{server_.url(), {.timeout = 2s}};
            EXPECT_ERROR_SAYS(unavailable, "standby", hasty.try_acquire(unique_name("job")));
        });
    }
    // MariaDB keeps those of the first round.
    const std::int64_t most = on_postgresql() ? 0 : clients;
    EXPECT_TRUE(eventually([&] { return waiting_commits() <= most; }, 20s)) << waiting_commits();
}

class MissingReplica : public MissingStandby {
protected:
    void let_commits_through() {
        sql_.execute("SET GLOBAL rpl_semi_sync_master_enabled = 0");
        EXPECT_TRUE(eventually([&] { return waiting_commits() == 0; }));
    }
};
CASLOCK_TEST_ON(MissingReplica, backends({"mariadb"}));

TEST_P(MissingReplica, AcknowledgesNoCommitWhenAnotherOfItsGroupIsGivenUpOn) {
    sql_.execute("SET GLOBAL binlog_commit_wait_count = 2, binlog_commit_wait_usec = 3000000");
    Client hasty{server_.url(), {.timeout = 3s}};
    Client patient{server_.url(), {.timeout = max_timeout}};
    Pending leader{hasty, "first", {.wait = 1ms}};
    ASSERT_TRUE(eventually([&] { return waiting_commits() > 0; }));
    Pending follower{patient, "second", {.wait = 1ms}};
    EXPECT_ERROR(unavailable, leader.result());
    EXPECT_EQ(sql_.number("SELECT variable_value + 0 FROM information_schema.global_status"
                          " WHERE variable_name = 'rpl_semi_sync_master_no_tx'"),
              0);
    let_commits_through();
}

TEST_P(MissingReplica, LetsAGrantThatLandsLateLastNoLongerThanALease) {
    Client hasty{server_.url(), {.timeout = 2s}};
    EXPECT_ERROR(unavailable, hasty.try_acquire("job", {.lease = 1h, .min_hold = 20h}));
    hasty.close();
    let_commits_through();
    Client reader{server_.url()};
    const auto info = Admin{reader}.status("job");
    ASSERT_EQ(info.holds.size(), 1);
    EXPECT_LE(info.holds[0].expires_at - info.now, 1h);
}

TEST_P(MissingReplica, HasAGrantThatLandsLateWithdrawnByAClientThatIsStillOpen) {
    Client hasty{server_.url(), {.timeout = 2s}};
    const Names names{"job", "new"};
    in_parallel(names.size(), [&](std::size_t index) {
        EXPECT_ERROR(unavailable, hasty.try_acquire(names[index], {.lease = 1h}));
    });
    let_commits_through();
    EXPECT_TRUE(Client{server_.url()}.try_acquire_all(names, {.wait = patience}));
}

}  // namespace
}  // namespace caslock::test
