#pragma once

#include "fixture.hpp"
#include "support/proxy.hpp"

#include <atomic>

namespace caslock::test {

/// A flag that a proxy's thread may raise after the test has ended.
using Flag = std::shared_ptr<const std::atomic<bool>>;

/// Raised when a request that holds `text` passes the proxy.
[[nodiscard]] Flag watch_for(Proxy& proxy, const std::string& text);

/// Calls `fault` just before the `nth` request from now passes, and raises the flag.
Flag at_request(Proxy& proxy, int nth, std::function<void()> fault);

/// Takes and releases a lock, so that its statements are prepared and none is left in flight. It
/// tries again, since a short timeout may not be enough on a loaded machine. With `listen`, the
/// next cycle may use other statements, by how long this one took.
[[nodiscard]] bool warm_up(Client& client, std::string_view name,
                           const AcquireOptions& options = {});

/// For servers only: the table exists, and a proxy stands in front of it. client(), rival() and
/// admin() go round the proxy.
class NetworkTest : public LibraryTest {
protected:
    NetworkTest() { admin().init(); }

    [[nodiscard]] Proxy& proxy() { return proxy_; }
    /// A Client behind the proxy. It has one connection open.
    [[nodiscard]] Client connect_far(ClientOptions options = {});

private:
    Proxy proxy_{url()};
};

}  // namespace caslock::test
