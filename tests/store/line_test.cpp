#include "store/line.hpp"

#include "support/eventually.hpp"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace caslock::store {
namespace {

struct Counter {
    bool take(std::unique_lock<std::mutex>& lock, std::size_t who, detail::Instant end) {
        if (!line.wait_until(lock, end, [&] { return places > 0; })) return false;
        --places;
        served.push_back(who);
        return true;
    }

    void line_up(std::size_t who) {
        threads.emplace_back([this, who] {
            std::unique_lock lock{mutex};
            EXPECT_TRUE(take(lock, who, detail::now() + test::patience));
        });
        ASSERT_TRUE(test::eventually([&] {
            const std::scoped_lock lock{mutex};
            return line.size() == threads.size();
        }));
    }

    std::mutex mutex;
    Line line;
    int places = 0;
    std::vector<std::size_t> served;
    std::vector<std::jthread> threads;
};

TEST(Line, ANewcomerPassesNobody) {
    Counter counter;
    for (std::size_t who = 0; who < 4; ++who) counter.line_up(who);
    {
        std::unique_lock lock{counter.mutex};
        counter.places = 5;
        counter.line.notify();
        EXPECT_TRUE(counter.take(lock, 4, detail::now() + test::patience));
    }
    counter.threads.clear();
    EXPECT_EQ(counter.served, (std::vector<std::size_t>{0, 1, 2, 3, 4}));
}

TEST(Line, OneThatGivesUpLeavesNoGap) {
    Counter counter;
    counter.line_up(0);
    {
        std::unique_lock lock{counter.mutex};
        EXPECT_FALSE(counter.take(lock, 1, detail::now()));
    }
    counter.line_up(2);
    {
        const std::scoped_lock lock{counter.mutex};
        counter.places = 2;
        counter.line.notify();
    }
    counter.threads.clear();
    EXPECT_EQ(counter.served, (std::vector<std::size_t>{0, 2}));
}

}  // namespace
}  // namespace caslock::store
