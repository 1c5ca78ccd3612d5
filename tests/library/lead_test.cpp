// Stopping before the loss: the grace, and a leader that stands by again.
#include "harness/fixture.hpp"
#include "support/proxy.hpp"

#include <caslock/lead.hpp>
#include <caslock/testing.hpp>

#include <csignal>

namespace caslock::test {
namespace {

void work_until_stopped(const std::stop_token& stop) {
    EXPECT_TRUE(eventually([&] { return stop.stop_requested(); }));
}

TEST(Grace, TheLossComesThatLongBeforeTheDeadlineAndOthersStayOut) {
    Client client{"memory:grace"};
    auto lock = client.acquire("job", {.lease = 6s, .renewal = Renewal::manual, .grace = 3s});
    const auto deadline = lock.deadline();
    ASSERT_TRUE(becomes_lost(lock));
    EXPECT_TRUE(between(deadline - LeaseClock::now(), 0s, 3s));
    EXPECT_FALSE(lock.held());
    EXPECT_EQ(lock.deadline(), deadline);
    EXPECT_FALSE(Client{"memory:grace"}.try_acquire("job"));
    EXPECT_ERROR_SAYS(lost, "running out", lock.renew());
    EXPECT_ERROR(lost, lock.release());
    EXPECT_TRUE(client.try_acquire("job"));
}

TEST(Grace, RenewalsPutItOff) {
    Client client{"memory:"};
    const auto lock = client.acquire("job", {.lease = 4s, .grace = 2s});
    const auto first = lock.deadline();
    ASSERT_TRUE(eventually([&] { return LeaseClock::now() > first - 2s + a_while; }));
    EXPECT_TRUE(lock.held()) << lock.why_lost();
}

TEST(Grace, IsAtMostHalfOfTheLease) {
    Client client{"memory:"};
    EXPECT_TRUE(client.try_acquire("job", {.grace = 15s}));
    EXPECT_ERROR_SAYS(invalid, "give a lease of 32s", client.acquire("job", {.grace = 16s}));
    EXPECT_ERROR_SAYS(invalid, "half", client.acquire("job", {.grace = 15s + 1us}));
    EXPECT_ERROR_SAYS(invalid, "grace", client.acquire("job", {.grace = -1us}));
    EXPECT_ERROR_SAYS(invalid, "grace", client.acquire("job", {.grace = forever}));
    EXPECT_EQ(standby_options({.lease = 8s}).grace, 2s);
    EXPECT_EQ(standby_options({.grace = 0s}).grace, 0s);
}

TEST(Lead, StandsByAgainAfterEachLossAndReturnsWithTheWork) {
    const MemoryDatabase database;
    Client client{database.url()};
    std::vector<Token> terms;
    client.lead("job", [&](Lock& lock, const std::stop_token& stop) {
        terms.push_back(lock.token());
        EXPECT_FALSE(stop.stop_requested());
        if (terms.size() == 3) return;
        database.force_loss("job");
        work_until_stopped(stop);
        if (terms.size() == 2) lock.renew();  // It throws `lost`.
    });
    ASSERT_EQ(terms.size(), 3U);
    EXPECT_LT(terms[0], terms[1]);
    EXPECT_TRUE(client.try_acquire("job", {.wait = patience}));
}

TEST(Lead, PassesOnOtherErrorsAndReleases) {
    Client client{"memory:"};
    const auto loses_another = [](auto&&...) { throw Error{ErrorKind::lost, "another lock"}; };
    EXPECT_ERROR_SAYS(lost, "another lock", client.lead("job", loses_another));
    EXPECT_TRUE(client.try_acquire("job", {.wait = patience}));
    EXPECT_ERROR_SAYS(invalid, "wait", client.lead("job", loses_another, {.wait = 1s}));
    EXPECT_ERROR_SAYS(invalid, "work", client.lead("job", {}));
    EXPECT_ERROR(cancelled, client.lead("job", [&](auto&&...) { client.close(); }));
}

TEST(Lead, WaitsThroughAnOutageAtStartUpUnlessItHasALimit) {
    const MemoryDatabase database;
    database.begin_outage();
    std::atomic<int> retries = 0;
    const auto end_outage_late = [&](const Event& event) {
        if (event.kind == EventKind::retried && ++retries == 20) database.end_outage();
    };
    Client client{database.url(), {.outage_limit = 0s, .observer = end_outage_late}};
    bool has_led = false;
    const auto work = [&](auto&&...) { has_led = true; };
    EXPECT_ERROR(unavailable, client.lead("job", work, {.outage_limit = 0s}));
    client.lead("job", work, {.backoff = {1ms, 5ms}});
    EXPECT_TRUE(has_led);
}

TEST(Lead, ASignalHandlerStopsTheWork) {
    static const StopSource* current = nullptr;
    const StopSource source;
    current = &source;
    const auto before = std::signal(SIGUSR1, [](int) { current->request_stop(); });
    int terms = 0;
    const auto work = [&](Lock& lock, const std::stop_token& stop) {
        ++terms;
        std::raise(SIGUSR1);
        work_until_stopped(stop);
        EXPECT_TRUE(lock.held());
    };
    Client{"memory:"}.lead("job", work, {.cancel = source.get_token()});
    std::signal(SIGUSR1, before);
    EXPECT_EQ(terms, 1);
}

class LeadOverANetwork : public LibraryTest {};
CASLOCK_TEST_ON(LeadOverANetwork, backends({"postgresql", "mariadb"}));

TEST_P(LeadOverANetwork, ALeaderThatIsCutOffWindsDownBeforeItsStandbyBegins) {
    Proxy proxy{url()};
    Client cut_off = connect_to(proxy.url());
    std::atomic<int> terms = 0;
    std::atomic<bool> at_work = false;
    const auto work = [&](Lock& /*lock*/, const std::stop_token& stop) {
        at_work = true;
        ++terms;
        work_until_stopped(stop);
        std::this_thread::sleep_for(1s);  // The wind-down.
        at_work = false;
    };
    const std::jthread leader{[&](const std::stop_token& stop) {
        cut_off.lead("job", work, {.lease = 8s, .cancel = stop, .grace = 4s});
    }};
    ASSERT_TRUE(eventually([&] { return terms == 1; }));
    proxy.freeze();
    rival().lead("job", [&](auto&&...) { EXPECT_FALSE(at_work); });
    proxy.heal();
    EXPECT_TRUE(eventually([&] { return terms == 2; }));
}

}  // namespace
}  // namespace caslock::test
