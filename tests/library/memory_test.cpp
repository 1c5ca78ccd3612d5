// The database in memory, and the faults that a user's test can cause in it.
#include "harness/fixture.hpp"

#include <caslock/testing.hpp>

#include <future>

namespace caslock::test {
namespace {

TEST(Memory, IsSharedByTheClientsOfOneUrlAndTable) {
    const MemoryDatabase database;
    Client client{database.url()};
    Client rival{database.url()};
    auto lock = client.acquire("job");
    EXPECT_FALSE(rival.try_acquire("job"));
    EXPECT_TRUE(Client{MemoryDatabase{}.url()}.try_acquire("job"));
    EXPECT_TRUE((Client{database.url(), {.table = "other"}}.try_acquire("job")));

    Pending waiter{rival, "job"};
    ASSERT_TRUE(eventually([&] { return !Admin{client}.status("job").waiters.empty(); }));
    lock.release();
    EXPECT_GT(waiter.lock().token(), lock.token());
}

TEST(Memory, IsEmptyAgainOnceNothingRefersToIt) {
    for (int round = 0; round < 2; ++round) {
        Client client{"memory:"};
        EXPECT_TRUE(client.try_acquire("job", {.min_hold = 1h}));
        EXPECT_FALSE(Client{"memory:"}.try_acquire("job"));
    }
}

TEST(Memory, AForcedLossIsKnownAtOnceAndFreesTheLock) {
    Client client{"memory:forced"};
    const MemoryDatabase database{"memory:forced"};
    EXPECT_FALSE(database.force_loss("job"));
    for (const auto mode : {Mode::exclusive, Mode::shared}) {
        auto lock = client.acquire("job", {.lease = 1h, .mode = mode});
        const auto lost = lock.lost();
        EXPECT_TRUE(database.force_loss("job"));
        EXPECT_FALSE(lock.held());
        EXPECT_TRUE(eventually([&] { return lost.stop_requested(); }));
        EXPECT_TRUE(client.try_acquire("job"));
        EXPECT_ERROR_SAYS(lost, "forced", lock.release());
    }
}

TEST(Memory, AnOutageFailsCallsAndRunsLeasesOutUntilItEnds) {
    const MemoryDatabase database;
    Client client{database.url()};
    const auto lock = client.acquire("held", {.lease = 1s});
    database.begin_outage();
    EXPECT_ERROR(unavailable, client.try_acquire("job"));
    Pending waiter{client, "job"};
    EXPECT_TRUE(becomes_lost(lock));
    database.end_outage();
    EXPECT_TRUE(waiter.result());
}

TEST(Memory, FaultsReachEveryTable) {
    const MemoryDatabase database;
    Client early{database.url(), {.table = "early"}};
    const auto lock = early.acquire("job");
    EXPECT_TRUE(database.force_loss("job"));
    EXPECT_FALSE(lock.held());
    database.begin_outage();
    EXPECT_ERROR(unavailable, early.try_acquire("job"));
    EXPECT_ERROR(unavailable, Client(database.url(), {.table = "late"}).try_acquire("job"));
    database.end_outage();
}

TEST(Memory, RefusesTheUrlOfARealDatabase) {
    EXPECT_ERROR_SAYS(invalid, "memory:", MemoryDatabase{"sqlite:locks.db"});
}

TEST(ForcedLoss, IsSafeWhileAClientIsBeingMade) {
    const MemoryDatabase database;
    Client holder{database.url()};
    auto forced = std::async(std::launch::async, [&] {
        int losses = 0;
        for (int round = 0; round < 200; ++round) {
            const auto lock = holder.acquire("job");
            losses += database.force_loss("job") ? 1 : 0;
        }
        return losses;
    });
    for (int round = 0; round < 2000; ++round) const Client made{database.url()};
    EXPECT_EQ(forced.get(), 200);
}

}  // namespace
}  // namespace caslock::test
