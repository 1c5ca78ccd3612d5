#include "network.hpp"

namespace caslock::test {
namespace {

void count_down(Proxy& proxy, int nth, const std::function<void()>& action) {
    proxy.on_request(
        "", nth == 1 ? action : [&proxy, nth, action] { count_down(proxy, nth - 1, action); });
}

}  // namespace

Flag watch_for(Proxy& proxy, const std::string& text) {
    auto seen = std::make_shared<std::atomic<bool>>();
    proxy.on_request(text, [seen] { *seen = true; });
    return seen;
}

Flag at_request(Proxy& proxy, int nth, std::function<void()> fault) {
    auto struck = std::make_shared<std::atomic<bool>>();
    count_down(proxy, nth, [struck, fault = std::move(fault)] {
        fault();
        *struck = true;
    });
    return struck;
}

bool warm_up(Client& client, std::string_view name, const AcquireOptions& options) {
    return eventually([&] {
        try {
            auto lock = client.try_acquire(name, options);
            if (lock) lock->release();
            return lock.has_value();
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::unavailable) throw;
            return false;
        }
    });
}

Client NetworkTest::connect_far(ClientOptions options) {
    auto far = connect_to(proxy_.url(), std::move(options));
    EXPECT_TRUE(warm_up(far, "first contact"));
    return far;
}

}  // namespace caslock::test
