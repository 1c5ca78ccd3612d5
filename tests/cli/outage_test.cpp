// What `run` survives with its default lease, and what it says when it does not.
#include "fixture.hpp"
#include "support/proxy.hpp"
#include "support/server.hpp"

#include <csignal>
#include <future>
#include <thread>

namespace caslock::test {

class RunInAnOutage : public CliTest {};
CASLOCK_TEST_ON(RunInAnOutage, backends({"postgresql", "mariadb"}));

TEST_P(RunInAnOutage, OfSixteenSecondsIsNotStopped) {
    // Each outage begins at the worst time, which is just before a renewal.
    const auto ride_out = [&](bool silent) {
        Proxy proxy{url()};
        const auto name = fmt::format("job{}", silent);
        Process holder = hold({"--db", proxy.url(), name});
        std::promise<void> down;
        proxy.on_request("", [&] {
            if (silent) {
                proxy.freeze();
            } else {
                proxy.refuse();
                proxy.kill_connections();
            }
            down.set_value();
        });
        down.get_future().wait();
        const auto old_end = status(name).holds.at(0).expires_at;
        std::this_thread::sleep_for(16s);
        proxy.heal();
        EXPECT_TRUE(eventually([&] {
            return !holder.running() || status(name).holds.at(0).expires_at > old_end + 19s;
        }));
        holder.close_input();
        EXPECT_TRUE(exits(holder, 0));
    };
    admin_.init();
    auto frozen = std::async(std::launch::async, ride_out, true);
    ride_out(false);
    frozen.get();
}

class AcquireInAnOutage : public CliTest {};
CASLOCK_TEST_ON(AcquireInAnOutage, backends({"postgresql", "mariadb"}));

TEST_P(AcquireInAnOutage, ThatIsInterruptedSaysWhatItMayHaveLeft) {
    client_.acquire("job").release();
    Proxy proxy{url()};
    proxy.on_request("orphan", [&] { proxy.freeze(Flow::replies); });
    const Process acquire = start({"acquire", "--db", proxy.url(), "--note", "orphan", "job"});
    ASSERT_TRUE(eventually([&] { return is_held("job"); }));
    acquire.signal(SIGTERM);
    EXPECT_TRUE(exits(acquire, 128 + SIGTERM, status("job").holds.at(0).owner));
}

class RunBehindAPooler : public CliTest {};
CASLOCK_TEST_ON(RunBehindAPooler, backends({"pgbouncer"}));

TEST_P(RunBehindAPooler, WhosePoolIsTakenNamesThatCause) {
    const Server pooler{"pgbouncer", {"default_pool_size=1"}};
    const Process holder = hold({"--db", pooler.url(), "--lease", "4", "job"});
    Sql application{pooler.url()};
    application.execute("BEGIN");
    ASSERT_TRUE(eventually([&] { return contains(holder.err(), "stopping the command"); }));
    EXPECT_TRUE(exits(holder, 75, "a role or a pool of its own"));
}

}  // namespace caslock::test
