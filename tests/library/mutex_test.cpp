// Mutex and SharedMutex under the standard library's guards.
#include "harness/fixture.hpp"

#include <atomic>
#include <latch>
#include <mutex>
#include <shared_mutex>

namespace caslock::test {
namespace {

template <class Body>
auto on_another_thread(Body body) {
    return std::async(std::launch::async, std::move(body)).get();
}

class Mutexes : public LibraryTest {};
CASLOCK_TEST_ON(Mutexes, all_backends());

TEST_P(Mutexes, GuardACounterAmongThreads) {
    Mutex mutex{client(), "job"};
    std::atomic<int> counter{};
    in_parallel(6, [&](std::size_t) {
        for (int round = 0; round < 5; ++round) {
            const std::scoped_lock guard{mutex};
            const int value = counter;
            std::this_thread::sleep_for(1ms);
            counter = value + 1;
        }
    });
    EXPECT_EQ(counter, 30);
}

TEST_P(Mutexes, AreRecursiveAlsoAcrossObjectsOfOneName) {
    Mutex mutex{client(), "job", {.note = "report"}};
    Mutex twin{client(), "job"};
    {
        const std::scoped_lock outer{mutex};
        {
            const std::scoped_lock inner{mutex};
            const std::unique_lock third{twin, std::try_to_lock};
            EXPECT_TRUE(third.owns_lock());
        }
        EXPECT_TRUE(mutex.current().held());
        EXPECT_EQ(mutex.current().token(), only_hold("job").token);
        EXPECT_EQ(only_hold("job").note, "report");
    }
    EXPECT_ERROR(invalid, mutex.current());
    EXPECT_TRUE(is_free("job"));
}

TEST_P(Mutexes, UnlockedByAnotherThreadStayLockedAndSaySo) {
    const Recorder recorder;
    auto watched = connect({.log = recorder.logger()});
    Mutex mutex{watched, "job"};
    const std::scoped_lock guard{mutex};
    on_another_thread([&] { mutex.unlock(); });
    EXPECT_FALSE(is_free("job"));
    watched.close();
    EXPECT_TRUE(contains(recorder.log(), "does not hold"));
}

TEST_P(Mutexes, AreReleasedWhenTheirThreadEnds) {
    const Recorder recorder;
    auto watched = connect({.log = recorder.logger()});
    Mutex mutex{watched, "job"};
    std::thread{[&] {
        mutex.lock();
        mutex.lock();
        Mutex{watched, "ends first"}.lock();
    }}.join();
    EXPECT_TRUE(is_free("job"));
    EXPECT_TRUE(is_free("ends first"));
    watched.close();
    EXPECT_TRUE(contains(recorder.log(), "thread ended"));
}

TEST_P(Mutexes, KeepOtherThreadsOutForTheTimeAsked) {
    Mutex mutex{client(), "job"};
    const std::scoped_lock guard{mutex};
    on_another_thread([&] {
        EXPECT_ERROR(invalid, mutex.current());
        EXPECT_FALSE(mutex.try_lock());
        EXPECT_FALSE(mutex.try_lock_for(-1s));
        EXPECT_FALSE(mutex.try_lock_until(std::chrono::system_clock::now() - 1h));
        const auto start = LeaseClock::now();
        EXPECT_FALSE(mutex.try_lock_for(100ms));
        EXPECT_GE(since(start), 100ms);
        EXPECT_FALSE(mutex.try_lock_until(start + 200ms));
        EXPECT_GE(since(start), 199ms);
    });
}

TEST_P(Mutexes, TakeTheLongestDurationAsNoLimit) {
    Mutex mutex{client(), "job"};
    auto blocker = rival().acquire("job");
    auto waiter = std::async(std::launch::async, [&] {
        return std::unique_lock{mutex, std::chrono::hours::max()}.owns_lock();
    });
    EXPECT_TRUE(has_waiters("job", 1));
    blocker.release();
    EXPECT_TRUE(waiter.get());
}

TEST_P(Mutexes, ScopedLockTakesSeveralInAnyOrder) {
    Mutex left{client(), "left"};
    Mutex right{client(), "right"};
    std::atomic<int> inside{};
    in_parallel(2, [&](std::size_t thread) {
        for (int round = 0; round < 3; ++round) {
            const std::scoped_lock guard{thread == 0 ? left : right, thread == 0 ? right : left};
            EXPECT_EQ(++inside, 1);
            std::this_thread::sleep_for(1ms);
            --inside;
        }
    });
}

TEST_P(Mutexes, ThrowDeadlockInOneThreadRatherThanHang) {
    Mutex left{client(), "left"};
    Mutex right{client(), "right"};
    std::latch both_hold{2};
    std::atomic<int> victims{};
    in_parallel(2, [&](std::size_t thread) {
        const std::scoped_lock first{thread == 0 ? left : right};
        both_hold.arrive_and_wait();
        if (throws(ErrorKind::deadlock, "",
                   [&] { const std::scoped_lock second{thread == 0 ? right : left}; })) {
            ++victims;
        }
    });
    EXPECT_EQ(victims, 1);
}

TEST_P(Mutexes, UnlockQuietlyAfterALoss) {
    Mutex mutex{client(), "job"};
    mutex.lock();
    admin().revoke("job");
    EXPECT_ERROR(lost, mutex.current().renew());
    mutex.unlock();
    EXPECT_TRUE(std::unique_lock(mutex, std::try_to_lock).owns_lock());
}

TEST_P(Mutexes, SharedOnesAdmitReadersOrOneWriter) {
    SharedMutex mutex{client(), "job"};
    const auto can_read = [&] { return std::shared_lock{mutex, 10ms}.owns_lock(); };
    const auto can_write = [&] { return std::unique_lock{mutex, std::try_to_lock}.owns_lock(); };
    {
        const std::shared_lock reading{mutex};
        EXPECT_EQ(only_hold("job").mode, Mode::shared);
        EXPECT_TRUE(on_another_thread(can_read));
        EXPECT_FALSE(on_another_thread(can_write));
        EXPECT_ERROR(invalid, mutex.lock());
    }
    const std::unique_lock writing{mutex};
    EXPECT_FALSE(on_another_thread(can_read));
}

TEST_P(Mutexes, ALimitCountsReadersAndLeavesWritersExclusive) {
    SharedMutex mutex{client(), "job", {.limit = 2}};
    {
        const std::shared_lock first{mutex};
        const auto second = rival().try_acquire("job", {.mode = Mode::shared}).value();
        EXPECT_FALSE(on_another_thread([&] { return mutex.try_lock_shared(); }));
    }
    const std::scoped_lock writing{mutex};
    EXPECT_EQ(only_hold("job").mode, Mode::exclusive);
}

}  // namespace
}  // namespace caslock::test
