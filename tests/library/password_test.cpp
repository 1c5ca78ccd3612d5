// Credentials that rotate.
#include "harness/network.hpp"
#include "harness/user.hpp"
#include "support/url.hpp"

#include <latch>

namespace caslock::test {
namespace {

class RotatingPassword : public NetworkTest {
protected:
    RotatingPassword() { user_.allow(table()); }

    /// Through the proxy, and with a wrong password.
    std::string login() {
        auto parts = Url::parse(proxy().url());
        parts.user = user_.name();
        parts.password = "stale";
        return parts.str();
    }

    Client connect_rotating() {
        return connect_to(login(), {.password = [this] {
                              const std::scoped_lock guard{mutex_};
                              ++asked_;
                              return password_;
                          }});
    }

    void publish(const std::string& password) {
        const std::scoped_lock guard{mutex_};
        password_ = password;
    }

    /// Waits for two more calls, so that the first of them has failed.
    bool keeps_asking() {
        return eventually([this, before = asked_.load()] { return asked_ >= before + 2; });
    }

    User user_{backend(), url()};

private:
    std::mutex mutex_;
    std::string password_ = "Secret_123";
    std::atomic<int> asked_ = 0;
};
CASLOCK_TEST_ON(RotatingPassword, backends({"postgresql", "pgbouncer", "mariadb", "mysql"}));

TEST_P(RotatingPassword, CostsNoLockNoPlaceAndNoRelease) {
    auto own = connect_rotating();
    const auto kept = own.acquire("kept", {.lease = 1h});
    auto released = own.acquire("released", {.lease = 1h});
    auto in_the_way = rival().acquire("awaited");
    Pending waiter{own, "awaited"};
    ASSERT_TRUE(has_waiters("awaited", 1));

    const std::string next = "p@ss w/%20:&=é\"";
    user_.change_password(next);
    proxy().kill_connections();
    released.release_async();
    ASSERT_TRUE(keeps_asking());
    publish(next + "\r\n");

    EXPECT_NO_THROW(kept.renew());
    EXPECT_TRUE(eventually([&] { return is_free("released"); }));
    in_the_way.release();
    EXPECT_TRUE(waiter.result());
}

TEST_P(RotatingPassword, ThatIsWrongFromTheStartIsRefusedAndNotShown) {
    publish("Wrong_secret");
    try {
        static_cast<void>(connect_rotating().acquire("job"));
        ADD_FAILURE();
    } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::refused);
        EXPECT_EQ(std::string_view{error.what()}.find("Wrong_secret"), std::string_view::npos);
    }
    publish(std::string{"a\0b", 3});
    EXPECT_ERROR_SAYS(refused, "NUL", connect_rotating().try_acquire("job"));
}

TEST_P(RotatingPassword, WhoseCallbackThrowsIsTriedAgain) {
    std::atomic<bool> sealed = true;
    auto own = connect_to(login(), {.password = [&]() -> std::string {
                              if (sealed) throw std::runtime_error{"the vault is sealed"};
                              return "Secret_123";
                          }});
    EXPECT_ERROR_SAYS(unavailable, "the vault is sealed", own.try_acquire("job"));
    sealed = false;
    EXPECT_TRUE(own.try_acquire("job", {.wait = patience}));
}

TEST_P(RotatingPassword, WhoseCallbackHangsDelaysOnlyTheClosing) {
    std::latch may_return{1};
    std::atomic<int> running = 0;
    auto own = connect_to(login(), {.timeout = 100ms, .password = [&] {
                                        ++running;
                                        may_return.wait();
                                        --running;
                                        return std::string{"Secret_123"};
                                    }});
    EXPECT_ERROR(unavailable, own.try_acquire("job"));
    ASSERT_TRUE(eventually([&] { return running > 0; }));
    auto closed = std::async(std::launch::async, [&] { own.close(); });
    EXPECT_EQ(closed.wait_for(a_while), std::future_status::timeout);
    may_return.count_down();
    closed.get();
    EXPECT_EQ(running, 0);
}

}  // namespace
}  // namespace caslock::test
