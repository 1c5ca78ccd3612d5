#include "store/connection/wait_queue.hpp"

#include "support/eventually.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace caslock::store {
namespace {

struct Counter {
    bool take(std::unique_lock<std::mutex>& lock, std::size_t who, detail::Instant end) {
        if (!queue.wait_until(lock, end, [&] { return places > 0; })) return false;
        --places;
        served.push_back(who);
        return true;
    }

    void join(std::size_t who) {
        threads.emplace_back([this, who] {
            std::unique_lock lock{mutex};
            EXPECT_TRUE(take(lock, who, detail::now() + test::patience));
        });
        ASSERT_TRUE(test::eventually([&] {
            const std::scoped_lock lock{mutex};
            return queue.size() == threads.size();
        }));
    }

    std::mutex mutex;
    WaitQueue queue;
    int places = 0;
    std::vector<std::size_t> served;
    std::vector<std::jthread> threads;
};

TEST(WaitQueue, ANewcomerPassesNobody) {
    Counter counter;
    for (std::size_t who = 0; who < 4; ++who) counter.join(who);
    {
        std::unique_lock lock{counter.mutex};
        counter.places = 5;
        counter.queue.notify();
        EXPECT_TRUE(counter.take(lock, 4, detail::now() + test::patience));
    }
    counter.threads.clear();
    EXPECT_EQ(counter.served, (std::vector<std::size_t>{0, 1, 2, 3, 4}));
}

TEST(WaitQueue, OneThatGivesUpLeavesNoGap) {
    Counter counter;
    counter.join(0);
    {
        std::unique_lock lock{counter.mutex};
        EXPECT_FALSE(counter.take(lock, 1, detail::now()));
    }
    counter.join(2);
    {
        const std::scoped_lock lock{counter.mutex};
        counter.places = 2;
        counter.queue.notify();
    }
    counter.threads.clear();
    EXPECT_EQ(counter.served, (std::vector<std::size_t>{0, 2}));
}

}  // namespace
}  // namespace caslock::store
