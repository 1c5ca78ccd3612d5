// A server with awkward defaults, which is then frozen, crashed and demoted.
#include "harness/own_server.hpp"
#include "harness/time_zone.hpp"
#include "harness/user.hpp"
#include "support/proxy.hpp"
#include "support/url.hpp"

namespace caslock::test {
namespace {

class AwkwardServer : public OwnServerTest {
protected:
    static Server start() {
        if (on_postgresql()) {
            return Server{
                GetParam().name,
                {"--default_transaction_isolation=serializable", "--synchronous_commit=off",
                 "--standard_conforming_strings=off", "--client_encoding=LATIN1"}};
        }
        // MySQL takes its zone from here. This hour is being repeated, and a later one is skipped.
        ::setenv("TZ", zone_with_summer(2h, -10min).c_str(), 1);
        return Server{GetParam().name,
                      {"--autocommit=0", "--transaction-isolation=SERIALIZABLE",
                       "--character-set-server=latin1", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES"}};
    }

    static Client connect(const std::string& url) { return Client{url, {.timeout = max_timeout}}; }

    void expect_defaults_not_to_matter() {
        const auto lock = client_.acquire(hostile_text, {.lease = 3h, .renewal = Renewal::manual});
        const auto info = admin_.status(hostile_text);
        EXPECT_TRUE(between(
            std::chrono::floor<Duration>(std::chrono::system_clock::now()) - info.now, -1s, 5min));
        EXPECT_EQ(info.holds.at(0).expires_at - info.holds.at(0).acquired_at, 3h);
        in_parallel(4, [&](std::size_t) {
            auto own = connect(server_.url());
            EXPECT_FALSE(own.try_acquire(hostile_text));
            for (int round = 0; round < 5; ++round) own.acquire("contended").release();
        });
    }

    void expect_socket_to_work() {
        auto local = Url::parse(server_.url());
        local.host = on_postgresql() ? percent_encoded(server_.home()) : "localhost";
        if (!on_postgresql()) local.query = "socket=" + server_.home() + "/socket";
        const auto lock = client_.acquire("local");
        EXPECT_FALSE(connect(local.str()).try_acquire("local"));
    }

    void expect_calls_to_end_while_frozen() {
        Client hasty{server_.url(), {.timeout = 1s}};
        ASSERT_TRUE(hasty.try_acquire("before", {.wait = patience}));
        server_.freeze();
        EXPECT_ERROR(unavailable, hasty.try_acquire("during"));
        server_.thaw();
        EXPECT_TRUE(hasty.try_acquire("after", {.wait = patience}));
    }

    void expect_grants_to_survive_a_crash() {
        auto lock = client_.acquire("durable", {.lease = 1h});
        server_.crash();
        server_.start();
        EXPECT_FALSE(connect(server_.url()).try_acquire("durable"));
        EXPECT_NO_THROW(lock.release());
    }

    void set_read_only(const std::string& value) {
        Sql root{server_.url()};
        if (!on_postgresql()) return root.execute("SET GLOBAL read_only = " + value);
        root.execute("ALTER SYSTEM SET default_transaction_read_only = " + value);
        root.execute("SELECT pg_reload_conf()");
        EXPECT_TRUE(eventually([&] { return root.text("SHOW transaction_read_only") == value; }));
    }

    void expect_demotion_to_be_an_error_and_then_a_new_connection() {
        User user{GetParam(), server_.url()};
        user.allow("caslock_locks");
        const Proxy proxy{user.url()};
        auto demoted = connect(proxy.url());
        EXPECT_TRUE(demoted.try_acquire("primary"));
        set_read_only("on");
        EXPECT_ERROR(unavailable, demoted.try_acquire("primary"));
        EXPECT_GT(proxy.connections_made(), 1);
        set_read_only("off");
        EXPECT_TRUE(demoted.try_acquire("primary"));
    }

private:
    Server server_{start()};
    Client client_{connect(server_.url())};
    Admin admin_{client_};
};
CASLOCK_TEST_ON(AwkwardServer, startable_backends());

// One case, so that they share the server.
TEST_P(AwkwardServer, KeepsItsLocksThroughEveryMishap) {
    expect_defaults_not_to_matter();
    expect_socket_to_work();
    expect_calls_to_end_while_frozen();
    expect_grants_to_survive_a_crash();
    expect_demotion_to_be_an_error_and_then_a_new_connection();
}

}  // namespace
}  // namespace caslock::test
