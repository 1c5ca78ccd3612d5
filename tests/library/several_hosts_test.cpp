// A URL with several hosts, and the allowance for several clocks.
#include "harness/network.hpp"
#include "harness/own_server.hpp"
#include "support/closed_port.hpp"
#include "support/url.hpp"

namespace caslock::test {
namespace {

class SeveralHosts : public NetworkTest {};
CASLOCK_TEST_ON(SeveralHosts, backends({"postgresql", "mariadb", "mysql", "mariadb_plain"}));

TEST_P(SeveralHosts, OneThatIsDownOrSilentIsPassedOver) {
    const ClosedPort closed;
    auto down = Url::parse(url());
    down.port = std::to_string(closed.number());
    proxy().freeze();
    auto own = connect_to(joined_hosts({down.str(), proxy().url(), url()}));
    EXPECT_TRUE(own.try_acquire("job"));
    EXPECT_TRUE(contains(own.database(), ':' + down.port + ",127.0.0.1:"));

    EXPECT_ERROR_SAYS(unavailable, ':' + down.port,
                      connect_to(joined_hosts({down.str(), down.str()})).try_acquire("job"));
}

// As a proxy does whose servers are dead.
TEST_P(SeveralHosts, OneThatFallsSilentAfterTheLoginIsPassedOver) {
    proxy().on_request(backend().engine == Engine::mysql ? "autocommit" : "pg_settings",
                       [&] { proxy().freeze(); });
    EXPECT_TRUE(connect_to(joined_hosts({proxy().url(), url()})).try_acquire("job"));
}

TEST_P(SeveralHosts, AWrongPasswordIsTriedOnce) {
    auto wrong = Url::parse(url());
    wrong.password = "wrong";
    EXPECT_ERROR(refused,
                 connect_to(joined_hosts({wrong.str(), proxy().url()})).try_acquire("job"));
    EXPECT_EQ(proxy().connections_made(), 0);
}

class ReadOnlyHost : public OwnServerTest {};
CASLOCK_TEST_ON(ReadOnlyHost, backends({"mariadb"}));

TEST_P(ReadOnlyHost, IsUsedOnlyToLookAndOnlyOneMayTakeWrites) {
    const Server first{"mariadb"};
    const Server second{"mariadb"};
    std::array sessions{Sql{first.url()}, Sql{second.url()}};
    sessions[1].execute("ALTER USER caslock IDENTIFIED BY '" + Url::parse(first.url()).password +
                        "'");
    const auto both = joined_hosts({first.url(), second.url()});
    const auto holds_of = [&](const std::string& name) {
        Client reader{both, {.timeout = max_timeout}};
        return Admin{reader}.status(name).holds.size();
    };

    Client client{both, {.timeout = max_timeout}};
    EXPECT_ERROR_SAYS(refused, "set read_only", client.try_acquire("none"));
    sessions[1].execute("SET GLOBAL read_only = 1");
    const auto early = client.acquire("early", {.renewal = Renewal::manual});
    sessions[0].execute("SET GLOBAL read_only = 1");
    sessions[1].execute("SET GLOBAL read_only = 0");
    const auto late = client.acquire("late", {.renewal = Renewal::manual});
    EXPECT_EQ(sessions[1].text("SELECT name FROM caslock_locks"), "late");
    EXPECT_EQ(holds_of("late"), 1);

    sessions[1].execute("SET GLOBAL read_only = 1");
    EXPECT_EQ(holds_of("early") + holds_of("late"), 1);
    EXPECT_ERROR_SAYS(unavailable, "read-only", client.try_acquire("none"));
    sessions[1].execute("SET GLOBAL read_only = 0");
}

class PooledStandby : public OwnServerTest {
protected:
    static Client connect(const std::string& url) { return Client{url, {.timeout = max_timeout}}; }

    /// Starts the server behind that pooler again, as a standby. The pooler goes on running.
    static void demote(const Server& pooler) {
        const auto folder = std::filesystem::path{pooler.home()}.parent_path();
        const auto servers = source_path("tools/servers");
        ASSERT_EQ(run({servers, "stop", folder, "postgresql"}).status, 0);
        write_file(folder / "postgresql/data/standby.signal", "");
        ASSERT_EQ(run({servers, "start", folder, "postgresql"}).status, 0);
    }
};
CASLOCK_TEST_ON(PooledStandby, backends({"pgbouncer"}));

// PgBouncer greets every client as the server greeted its first connection.
TEST_P(PooledStandby, IsUsedOnceItIsPromotedAndTheOldPrimaryNoMore) {
    const Server first{"pgbouncer"};
    auto holder = connect(first.url());
    const auto held = holder.acquire("held", {.lease = 1h, .renewal = Renewal::manual});
    const Server second{first, {}};
    const auto both = joined_hosts({first.url(), second.url()});

    auto behind = connect(second.url());
    EXPECT_ERROR_SAYS(unavailable, "read-only", behind.try_acquire("job"));
    EXPECT_EQ(Admin{behind}.status("held").holds.size(), 1);
    EXPECT_TRUE(connect(joined_hosts({second.url(), first.url()})).try_acquire("job"));

    Sql{second.url()}.execute("SELECT pg_promote()");
    holder.close();
    EXPECT_FALSE(behind.try_acquire("held"));
    EXPECT_TRUE(behind.try_acquire("new"));
    EXPECT_TRUE(connect(second.url() + "?target_session_attrs=read-write").try_acquire("other"));
    EXPECT_ERROR_SAYS(refused, "both take writes", connect(both).try_acquire("none"));

    // An old primary that waits for a standby can commit nothing, and is passed over.
    Sql old{first.url()};
    old.execute("ALTER SYSTEM SET synchronous_standby_names = '*'");
    old.execute("SELECT pg_reload_conf()");
    ASSERT_TRUE(eventually([&] { return old.text("SHOW synchronous_standby_names") == "*"; }));
    EXPECT_TRUE(connect(both).try_acquire("beside"));
    old.execute("ALTER SYSTEM RESET synchronous_standby_names");

    demote(first);
    EXPECT_ERROR_SAYS(unavailable, "read-only", connect(first.url()).try_acquire("job"));
    auto moved = connect(both);
    const auto late = moved.acquire("late");
    EXPECT_FALSE(behind.try_acquire("late"));
}

class Skew : public LibraryTest {};
CASLOCK_TEST_ON(Skew, all_backends());

TEST_P(Skew, IsAddedToEveryLeaseInTheTableAndToNoneOfItsHolder) {
    auto own = connect({.max_clock_skew = max_timeout});
    const auto is_padded = [&](const std::string& name, Duration lease) {
        const auto hold = only_hold(name);
        return between(hold.expires_at - hold.acquired_at, lease + max_timeout,
                       lease + 2 * max_timeout);
    };
    // The first makes the row, and the second updates it.
    for (const auto mode : {Mode::exclusive, Mode::exclusive, Mode::shared}) {
        auto lock = own.acquire("job", {.lease = 10min, .mode = mode, .renewal = Renewal::manual});
        EXPECT_TRUE(is_padded("job", 10min));
        EXPECT_LE(lock.deadline(), LeaseClock::now() + 10min);
        if (mode == Mode::exclusive) edit_row("job", "expires_at = expires_at - 60000000");
        lock.renew();
        EXPECT_TRUE(is_padded("job", 10min));
        lock.release();
        EXPECT_TRUE(is_free("job"));
    }
    own.acquire("kept", {.min_hold = 1h}).release();
    EXPECT_TRUE(is_padded("kept", 1h));

    const auto token = Admin{own}.try_acquire_detached("detached", {.lease = 10min}).value();
    EXPECT_TRUE(is_padded("detached", 10min));
    const auto end = Admin{own}.renew_detached("detached", token, 1h);
    EXPECT_EQ(end + max_timeout, only_hold("detached").expires_at);
}

TEST_P(Skew, ThatARowShowsIsRefusedButEndsNoHold) {
    auto own = connect({.max_clock_skew = 1s});
    auto lock = own.acquire("job", {.mode = Mode::shared, .renewal = Renewal::manual});
    const auto ahead = "version = version + 3600000000, gmt_modified = gmt_modified + 3600000000";
    edit_row("job", ahead);
    EXPECT_ERROR_SAYS(refused, "NTP", own.try_acquire("job", {.mode = Mode::shared}));
    EXPECT_ERROR_SAYS(refused, "max_clock_skew", own.acquire("job"));
    EXPECT_TRUE(own.try_acquire("other"));
    lock.renew();
    lock.release();

    edit_row("job", ahead);
    EXPECT_ERROR(refused, own.try_acquire("job"));
}

TEST_P(Skew, HasALimit) {
    EXPECT_ERROR_SAYS(invalid, "max_clock_skew", connect({.max_clock_skew = max_timeout + 1us}));
    EXPECT_ERROR_SAYS(invalid, "max_clock_skew", connect({.max_clock_skew = -1us}));
}

class SkewInTheUrl : public LibraryTest {
protected:
    Duration padding(const std::string& other_url, ClientOptions options = {}) {
        auto own = connect_to(other_url, std::move(options));
        const auto lock = own.acquire("job", {.lease = 1h});
        const auto hold = only_hold("job");
        EXPECT_EQ(hold.token, lock.token());
        return hold.expires_at - hold.acquired_at - 1h;
    }
};
CASLOCK_TEST_ON(SkewInTheUrl, backends({"postgresql", "mariadb"}));

TEST_P(SkewInTheUrl, IsAllowedForWithSeveralHostsUnlessAnotherIsStated) {
    const auto both = joined_hosts({url(), url()});
    EXPECT_EQ(padding(url()), 0s);
    EXPECT_EQ(padding(both), default_clock_skew);
    EXPECT_EQ(padding(with_parameter(both, "max_clock_skew=0")), 0s);
    EXPECT_EQ(padding(with_parameter(url(), "max_clock_skew=30s")), 30s);
    EXPECT_EQ(padding(with_parameter(url(), "max_clock_skew=30s"), {.max_clock_skew = 2s}), 2s);
    for (const auto* bad : {"max_clock_skew=31s", "max_clock_skew=-1", "max_clock_skew=much"}) {
        EXPECT_ERROR_SAYS(invalid, "0s to 30s", connect_to(with_parameter(url(), bad)));
    }
}

}  // namespace
}  // namespace caslock::test
