// Hundreds of `caslock run` on one name: nobody fails, and the server stays open to others.
#include "fixture.hpp"
#include "support/proxy.hpp"
#include "support/sanitizer.hpp"
#include "support/server.hpp"
#include "support/url.hpp"

#include <sys/resource.h>

#include <algorithm>

namespace caslock::test {

class SharedRuns : public CliTest {};
CASLOCK_TEST_ON(SharedRuns, all_backends());

TEST_P(SharedRuns, AllSucceedAtOnceAndLeaveNoHold) {
    // Without edits, a row takes one change in two round trips.
    const std::size_t count = backend().plain ? 25 : 100;
    admin_.init();
    std::optional<Proxy> proxy;
    if (backend().is_server()) proxy.emplace(url()).delay(Flow::both, 40ms);

    std::vector<Process> runs;
    while (runs.size() < count) {
        // With the longest timeout, since a loaded machine is slow to start so many.
        runs.push_back(start({"--db", proxy ? proxy->url() : url(), "--db-timeout", "30", "run",
                              "-n", "-s", "job", "true"}));
    }
    for (const Process& each : runs) EXPECT_TRUE(exits(each, 0));
    EXPECT_EQ(status("job").holds.size(), 0U);
}

class WaitingRuns : public CliTest {
protected:
    // Under a sanitizer, the looks of 300 take more processor time than two cores have.
    static constexpr std::size_t count = sanitized ? 120 : 300;

    WaitingRuns() {
        // Each process costs four descriptors here, and the usual soft limit is 1,024.
        rlimit files{};
        checked(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
        files.rlim_cur = files.rlim_max;
        checked(setrlimit(RLIMIT_NOFILE, &files), "setrlimit");
    }

    [[nodiscard]] Client open_client() const {
        return Client{server_.url(), {.table = table(), .timeout = max_timeout}};
    }

    /// It logs in as a user of its own, so that its connections can be told from the others.
    Process start_holder() {
        monitor_.execute("CREATE USER holder SUPERUSER PASSWORD 'secret'");
        auto own = Url::parse(server_.url());
        own.user = "holder";
        own.password = "secret";
        return hold({"--db", own.str(), "--lease", "20", "job"});
    }

    /// Returns the process ids of those that are in the queue, in its order.
    std::vector<std::string> start_waiters() {
        auto client = open_client();
        const Admin admin{client};
        LockInfo info;
        // Waiters take a hold for a long one by its age.
        EXPECT_TRUE(eventually([&] {
            info = admin.status("job");
            return info.now - info.holds.at(0).acquired_at > 1s;
        }));
        // In groups, so that the other tests keep their share of the processor.
        while (waiters_.size() < count && !HasFailure()) {
            for (int index = 0; index < 20; ++index) {
                waiters_.push_back(
                    start({"--db", server_.url(), "--db-timeout", "30", "run", "job", "-c",
                           "read -r _ _ _ run _ </proc/$PPID/stat; echo $run >>served"}));
            }
            EXPECT_TRUE(eventually([&] {
                info = admin.status("job");
                return info.waiters.size() >= std::min(waiters_.size(), max_queue_length);
            })) << info.waiters.size()
                << " of " << waiters_.size() << " are in the queue";
        }
        std::vector<std::string> pids;
        for (WaiterInfo& waiter : info.waiters) {
            waiter.owner.erase(waiter.owner.rfind(':'));
            pids.push_back(waiter.owner.substr(waiter.owner.rfind(':') + 1));
        }
        return pids;
    }

    [[nodiscard]] std::int64_t other_connections() {
        return monitor_.number(
            "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'");
    }

    void expect_holder_to_reconnect() {
        // It may have no connection between two renewals.
        ASSERT_TRUE(eventually([&] {
            return monitor_.number(
                       "SELECT count(pg_terminate_backend(pid, 30000)) FROM pg_stat_activity "
                       "WHERE usename = 'holder'") > 0;
        }));
        auto client = open_client();
        const auto end_of_lease = [&] {
            return Admin{client}.status("job").holds.at(0).expires_at;
        };
        const Time before = end_of_lease();
        EXPECT_TRUE(eventually([&] { return end_of_lease() > before; }));
    }

    Server server_{"postgresql", {"-c", "max_connections=100"}};
    Sql monitor_{server_.url()};
    std::vector<Process> waiters_;
};
CASLOCK_TEST_ON(WaitingRuns, backends({"postgresql"}));

TEST_P(WaitingRuns, LeaveRoomOnASmallServerAndAreServedInOrder) {
    Process holder = start_holder();
    const auto queue = start_waiters();
    ASSERT_FALSE(HasFailure());

    ASSERT_TRUE(eventually([&] { return other_connections() <= 20; })) << other_connections();
    EXPECT_EQ(Sql{server_.url()}.text("SHOW max_connections"), "100");
    expect_holder_to_reconnect();
    for (const Process& waiter : waiters_) ASSERT_TRUE(waiter.running()) << waiter.err();

    holder.close_input();
    EXPECT_TRUE(exits(holder, 0));
    for (const Process& waiter : waiters_) EXPECT_TRUE(exits(waiter, 0));
    auto served = lines_of(read_file(dir() / "served"));
    EXPECT_EQ(served.size(), count);
    std::erase_if(served, [&](const auto& pid) { return std::ranges::count(queue, pid) == 0; });
    EXPECT_EQ(served, queue);
}

}  // namespace caslock::test
