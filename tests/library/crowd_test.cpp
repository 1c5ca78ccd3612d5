// A thousand threads of one Client on a few names: nobody fails, and the order holds.
#include "harness/network.hpp"
#include "support/sanitizer.hpp"

#include <array>
#include <map>

namespace caslock::test {
namespace {

// Each grant of a reader looks at all the others, which a sanitizer makes a hundred times slower.
constexpr std::size_t crowd_size = sanitized ? 200 : 1000;

/// Threads that each wait for a name, take it once and release it.
class WaitingCrowd {
public:
    /// `announced` counts the `waiting` events of the Clients, which must outlive the crowd.
    explicit WaitingCrowd(const std::atomic<std::size_t>& announced) : announced_{announced} {}
    ~WaitingCrowd() { stop_.request_stop(); }

    /// Adds a waiter, and returns once it has its place.
    [[nodiscard]] bool add(Client& client, const std::string& name) {
        auto token = std::async(std::launch::async, [&client, name, cancel = stop_.get_token()] {
            auto lock = client.acquire(name, {.cancel = cancel});
            const Token granted = lock.token();
            lock.release();
            return granted;
        });
        waiters_.push_back({name, std::move(token)});
        return eventually([&] { return announced_ == waiters_.size(); });
    }

    /// Tokens rise from grant to grant, so they show the order of service.
    void expect_served_in_order() {
        std::map<std::string, Token> last;
        for (std::size_t index = 0; auto& [name, result] : waiters_) {
            SCOPED_TRACE("waiter " + std::to_string(index++) + ", for " + name);
            ASSERT_EQ(result.wait_for(patience), std::future_status::ready);
            const Token token = result.get();
            ASSERT_GT(token, std::exchange(last[name], token));
        }
    }

private:
    struct Waiter {
        std::string name;
        std::future<Token> token;
    };

    const std::atomic<std::size_t>& announced_;
    std::stop_source stop_;
    std::vector<Waiter> waiters_;
};

class CrowdOfWaiters : public LibraryTest {
protected:
    [[nodiscard]] Client connect_counted() {
        return connect({.observer = [this](const Event& event) {
            if (event.kind == EventKind::waiting) ++announced_;
        }});
    }

    void expect_all_served_on(const Names& names) {
        auto blockers = rival().acquire_all(names);
        auto near = connect_counted();
        WaitingCrowd crowd{announced_};
        for (std::size_t index = 0; index < crowd_size; ++index) {
            ASSERT_TRUE(crowd.add(near, names[index % names.size()])) << index;
        }
        EXPECT_TRUE(near.try_acquire("unrelated"));
        for (auto& blocker : blockers) blocker.release();
        crowd.expect_served_in_order();
        EXPECT_EQ(listed(), Names{});
    }

    std::atomic<std::size_t> announced_{};
};
CASLOCK_TEST_ON(CrowdOfWaiters, all_backends());

TEST_P(CrowdOfWaiters, IsServedInOrderOnOneName) { expect_all_served_on({"job"}); }

TEST_P(CrowdOfWaiters, IsServedInOrderOnTenNames) {
    expect_all_served_on({"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"});
}

TEST_P(CrowdOfWaiters, KeepsItsOrderAcrossTwoClients) {
    constexpr std::size_t group_size = 20;
    // More waiters than the queue has places, so that one claim must stand for several.
    constexpr std::size_t groups = max_queue_length / group_size + 2;
    auto blocker = rival().acquire("job");
    std::array clients{connect_counted(), connect_counted()};
    WaitingCrowd crowd{announced_};
    for (std::size_t group = 0; group < groups; ++group) {
        for (std::size_t index = 0; index < group_size; ++index) {
            ASSERT_TRUE(crowd.add(clients.at(group % 2), "job"));
        }
        ASSERT_TRUE(has_waiters("job", (group + 1) * group_size));
    }
    blocker.release();
    crowd.expect_served_in_order();
}

/// The locks that were granted to a crowd of readers who all ask at once.
std::vector<Lock> read_at_once(Client& client, Duration lease) {
    std::mutex mutex;
    std::vector<Lock> locks;
    in_parallel(crowd_size, [&](std::size_t) {
        auto lock = client.try_acquire("job", {.lease = lease, .mode = Mode::shared});
        const std::scoped_lock guard{mutex};
        if (lock) locks.push_back(std::move(*lock));
    });
    return locks;
}

/// One by one, each release would rewrite the long row.
void release_at_once(std::vector<Lock>& locks) {
    in_parallel(locks.size(), [&](std::size_t index) { locks[index].release(); });
}

class CrowdOfReaders : public LibraryTest {};
CASLOCK_TEST_ON(CrowdOfReaders, all_backends());

TEST_P(CrowdOfReaders, IsGrantedAtOnce) {
    auto locks = read_at_once(client(), 10min);
    EXPECT_EQ(locks.size(), crowd_size);
    EXPECT_EQ(admin().status("job").holds.size(), crowd_size);
    release_at_once(locks);
    EXPECT_TRUE(is_free("job"));
}

class DistantCrowdOfReaders : public NetworkTest {};
CASLOCK_TEST_ON(DistantCrowdOfReaders, server_backends());

TEST_P(DistantCrowdOfReaders, IsGrantedAtOnceAndRenewedTogether) {
    auto far = connect_far();
    proxy().delay(Flow::both, 40ms);
    auto locks = read_at_once(far, 5 * short_lease);
    ASSERT_EQ(locks.size(), crowd_size);

    const std::size_t before = proxy().round_trips();
    std::vector<LeaseClock::time_point> deadlines(locks.size());
    std::ranges::transform(locks, deadlines.begin(), &Lock::deadline);
    for (std::size_t index = 0; index < locks.size(); ++index) {
        ASSERT_TRUE(eventually([&] { return locks[index].deadline() > deadlines[index]; }));
    }
    // A read and a write would do, but a new connection may have to be set up for them.
    EXPECT_LE(proxy().round_trips() - before, 30U);

    release_at_once(locks);
    EXPECT_TRUE(is_free("job"));
}

}  // namespace
}  // namespace caslock::test
