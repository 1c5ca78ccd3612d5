// What only the C++ side of the GET_LOCK family has.
#include "caller.hpp"

#include "support/proxy.hpp"

#include <cmath>
#include <future>

namespace caslock::test {
namespace {

using namespace std::chrono_literals;

std::optional<ErrorKind> kind_of(const UserLocks::Answer& answer) {
    return answer.cause ? std::optional{answer.cause->kind()} : std::nullopt;
}

class InCpp : public BackendTest {};
CASLOCK_TEST_ON(InCpp, all_backends());

TEST_P(InCpp, OnlyOneIsTrue) {
    Client client{url(), {.table = table()}};
    UserLocks mine{client};
    UserLocks other{client};
    const auto granted = mine.get_lock("a", 1s);
    const auto busy = other.get_lock("a", 10ms);
    const auto null = other.release_lock("b");
    EXPECT_TRUE(granted && granted == 1 && granted != 0 && granted != std::nullopt);
    EXPECT_TRUE(!busy && busy != 1 && busy == 0 && busy != std::nullopt);
    EXPECT_TRUE(!null && null != 1 && 1 != null && null == std::nullopt);
    EXPECT_TRUE(0 != granted && 1 == granted && 1 != busy);
    EXPECT_FALSE(null != 0 || 0 != null || null == 0 || null != std::nullopt);
}

TEST_P(InCpp, RefusesWhatNoCallCouldMean) {
    Client client{url(), {.table = table()}};
    UserLocks locks{client};
    EXPECT_THROW(std::ignore = locks.get_lock("a", std::nan("")), Error);
    EXPECT_THROW(std::ignore = locks.get_lock(std::string{"a\0b", 3}), Error);
    EXPECT_THROW(std::ignore = locks.get_lock(static_cast<const char*>(nullptr)), Error);
    EXPECT_THROW((UserLocks{client, {.lease = 10ms}}), Error);
    EXPECT_TRUE(locks.empty());
}

TEST_P(InCpp, ASessionNeedsNoConnectionOrThreadOfItsOwn) {
    Client client{url(), {.table = table(), .connections = 2}};
    std::vector<UserLocks> sessions;
    constexpr int count = 50;
    for (int name = 0; name < count; ++name) {
        EXPECT_EQ(sessions.emplace_back(client).get_lock(name, 0), 1);
    }
    EXPECT_EQ(sessions.front().get_all_locks().size(), count);

    std::async(std::launch::async, [&] {
        for (int name = 0; auto& session : sessions) EXPECT_EQ(session.release_lock(name++), 1);
    }).get();
    EXPECT_TRUE(sessions.front().get_all_locks().empty());
}

TEST_P(InCpp, SignalsALossAndCountsNoLostHold) {
    Operator on_call{url(), table()};
    UserLocks locks{on_call.client, {.lease = 6s, .note = "nightly"}};
    EXPECT_EQ(locks.find("a"), nullptr);
    ASSERT_EQ(locks.get_lock("a"), 1);
    const auto* const lock = locks.find("A");
    ASSERT_NE(lock, nullptr);
    ASSERT_EQ(locks.get_lock("a"), 1);
    EXPECT_EQ(locks.find("a"), lock);
    EXPECT_EQ(on_call.admin.status("a").holds.at(0).note, "nightly");

    on_call.admin.revoke("a");
    ASSERT_TRUE(eventually([&] { return lock->lost().stop_requested(); }));
    EXPECT_EQ(kind_of(locks.release_lock("a")), ErrorKind::lost);
    EXPECT_EQ(locks.release_all_locks(), 0);
    EXPECT_EQ(locks.is_free_lock("a"), 1);
}

TEST_P(InCpp, SeesSharedHoldersButNoExpiredOne) {
    Operator other{url(), table()};
    auto first = other.client.session();
    auto second = other.client.session();
    const auto one = first.acquire("a", {.mode = Mode::shared});
    const auto two = second.acquire("a", {.mode = Mode::shared});
    ASSERT_TRUE(other.admin.try_acquire_detached("b", {.lease = 1s}));

    const UserLocks locks{other.client};
    ASSERT_TRUE(eventually([&] { return locks.is_free_lock("b") == 1; }));
    EXPECT_EQ(locks.is_used_lock("b"), std::nullopt);
    EXPECT_EQ(locks.is_used_lock("a"), first.id());
    EXPECT_EQ(locks.get_all_locks(),
              (std::vector<UserLocks::Row>{{"a", first.id()}, {"a", second.id()}}));
}

class InAnOutage : public BackendTest {};
CASLOCK_TEST_ON(InAnOutage, server_backends());

TEST_P(InAnOutage, AReleaseStillSaysThatTheLockWasHeld) {
    Proxy proxy{url()};
    Client client{proxy.url(), {.table = table(), .timeout = 2s}};
    UserLocks locks{client};
    ASSERT_EQ(locks.get_lock("a", 60), 1);
    proxy.refuse();
    proxy.kill_connections();

    const auto busy = locks.get_lock("b", 0);
    EXPECT_EQ(busy, std::nullopt);
    EXPECT_EQ(kind_of(busy), ErrorKind::unavailable);
    const auto released = locks.release_lock("a");
    EXPECT_EQ(released, 1);
    EXPECT_EQ(kind_of(released), ErrorKind::unavailable);
    EXPECT_TRUE(locks.empty());
}

}  // namespace
}  // namespace caslock::test
