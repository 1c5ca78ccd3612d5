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

Client NetworkTest::connect_far(ClientOptions options) {
    auto far = connect_to(proxy_.url(), std::move(options));
    // With a wait, since a short timeout may not be enough on a loaded machine.
    EXPECT_TRUE(far.try_acquire("first contact", {.wait = patience}));
    return far;
}

}  // namespace caslock::test
