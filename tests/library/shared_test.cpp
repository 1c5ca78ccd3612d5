// Shared locks and semaphores.
#include "harness/fixture.hpp"

#include <atomic>

namespace caslock::test {
namespace {

AcquireOptions seat_of(std::size_t limit) { return {.mode = Mode::shared, .limit = limit}; }

class SharedLock : public LibraryTest {};
CASLOCK_TEST_ON(SharedLock, all_backends());

TEST_P(SharedLock, HasManyHoldersEachWithItsOwnToken) {
    auto first = client().acquire("data", {.mode = Mode::shared, .note = "one"});
    auto second = rival().try_acquire("data", {.mode = Mode::shared, .note = "two"}).value();
    EXPECT_GT(second.token(), first.token());
    EXPECT_EQ(admin().status("data").holds.size(), 2);
    EXPECT_FALSE(is_free("data"));

    first.release();
    const auto hold = only_hold("data");
    EXPECT_EQ(hold.mode, Mode::shared);
    EXPECT_EQ(hold.token, second.token());
    EXPECT_EQ(hold.owner, second.owner());
    EXPECT_EQ(hold.note, "two");
    EXPECT_FALSE(is_free("data"));

    second.release();
    EXPECT_TRUE(is_free("data"));
}

TEST_P(SharedLock, ReadersThatRaceAreNeverToldBusy) {
    admin().init();
    in_parallel(12, [&](std::size_t thread) {
        for (int round = 0; round < 3; ++round) {
            (thread % 2 == 0 ? client() : rival())
                .try_acquire("data", {.mode = Mode::shared})
                .value()
                .release();
        }
    });
    EXPECT_TRUE(is_free("data"));
}

TEST_P(SharedLock, AllWaitingReadersEnterWhenTheWriterLeaves) {
    auto writer = client().acquire("data");
    std::vector<Pending> readers;
    while (readers.size() < 4)
        readers.emplace_back(rival(), "data", AcquireOptions{.mode = Mode::shared});
    ASSERT_TRUE(has_waiters("data", 4));
    writer.release();

    std::vector<Lock> locks;
    locks.reserve(readers.size());
    for (auto& reader : readers) locks.push_back(reader.lock());
    EXPECT_EQ(admin().status("data").holds.size(), 4);
}

TEST_P(SharedLock, ADeadReadersHoldIsDroppedThoughOthersKeepComing) {
    auto dead = spawn();
    dead.hold("job shared lease=1s");
    dead.crash();
    EXPECT_TRUE(eventually([&] {
        client().acquire("job", {.mode = Mode::shared}).release();
        return std::ranges::none_of(admin().status("job").holds,
                                    [](const auto& hold) { return hold.mode == Mode::shared; });
    }));
}

TEST_P(SharedLock, ReadersQueueBehindAWaitingWriter) {
    auto early = client().acquire("data", {.mode = Mode::shared});
    Pending writer{rival(), "data"};
    ASSERT_TRUE(has_waiters("data", 1));
    EXPECT_FALSE(client().try_acquire("data", {.mode = Mode::shared}));
    Pending late{client(), "data", {.mode = Mode::shared}};
    ASSERT_TRUE(has_waiters("data", 2));

    early.release();
    auto writing = writer.lock();
    EXPECT_FALSE(late.ends_within(a_while));
    writing.release();
    EXPECT_GT(late.lock().token(), writing.token());
}

TEST_P(SharedLock, ReadersEnterWhenTheWriterAheadGivesUp) {
    const auto early = client().acquire("data", {.mode = Mode::shared});
    Pending writer{rival(), "data"};
    ASSERT_TRUE(has_waiters("data", 1));
    Pending late{client(), "data", {.mode = Mode::shared}};
    ASSERT_TRUE(has_waiters("data", 2));
    writer.cancel();
    EXPECT_TRUE(late.result());
}

TEST_P(SharedLock, ReadersAndWritersNeverOverlap) {
    std::atomic<int> readers{};
    std::atomic<int> writers{};
    in_parallel(8, [&](std::size_t thread) {
        for (std::size_t round = 0; round < 6; ++round) {
            const bool writes = (thread + round) % 3 == 0;
            auto lock = (thread % 2 == 0 ? client() : rival())
                            .acquire("data", {.mode = writes ? Mode::exclusive : Mode::shared});
            ++(writes ? writers : readers);
            std::this_thread::sleep_for(1ms);
            EXPECT_EQ(writers, writes ? 1 : 0);
            EXPECT_TRUE(!writes || readers == 0);
            --(writes ? writers : readers);
            lock.release();
        }
    });
}

class Semaphore : public LibraryTest {};
CASLOCK_TEST_ON(Semaphore, all_backends());

TEST_P(Semaphore, AdmitsUpToItsLimit) {
    auto first = client().acquire("seats", seat_of(2));
    const auto second = rival().try_acquire("seats", seat_of(2)).value();
    EXPECT_FALSE(rival().try_acquire("seats", seat_of(2)));
    Pending third{rival(), "seats", seat_of(2)};
    ASSERT_TRUE(has_waiters("seats", 1));
    const auto info = admin().status("seats");
    EXPECT_EQ(info.holds.at(0).limit, 2);
    EXPECT_EQ(info.waiters.at(0).limit, 2);
    EXPECT_EQ(info.waiters.at(0).mode, Mode::shared);

    first.release();
    EXPECT_GT(third.lock().token(), second.token());
}

TEST_P(Semaphore, TheSmallestLimitCounts) {
    const auto generous = client().acquire("seats", seat_of(5));
    EXPECT_FALSE(rival().try_acquire("seats", seat_of(1)));
    auto strict = client().try_acquire("seats", seat_of(2)).value();
    EXPECT_FALSE(rival().try_acquire("seats", seat_of(5)));
    EXPECT_FALSE(rival().try_acquire("seats", seat_of(0)));

    strict.release();
    const auto second = rival().try_acquire("seats", seat_of(5)).value();
    EXPECT_TRUE(rival().try_acquire("seats", seat_of(5)));
}

TEST_P(Semaphore, ADeadHoldersSeatIsFreedAndTheOthersKeepTheirs) {
    const auto alive = client().acquire("seats", seat_of(2));
    auto dead = spawn();
    dead.hold("seats shared limit=2 lease=1s");
    dead.crash();
    const auto next = Pending{rival(), "seats", seat_of(2)}.lock();
    EXPECT_NO_THROW(alive.renew());
    EXPECT_FALSE(rival().try_acquire("seats", seat_of(2)));
}

TEST_P(Semaphore, IsNeverOverfilledByACrowd) {
    std::atomic<int> seated{};
    in_parallel(10, [&](std::size_t thread) {
        for (int round = 0; round < 4; ++round) {
            auto seat = (thread % 2 == 0 ? client() : rival()).acquire("seats", seat_of(3));
            EXPECT_LE(++seated, 3);
            std::this_thread::sleep_for(5ms);
            --seated;
            seat.release();
        }
    });
}

}  // namespace
}  // namespace caslock::test
