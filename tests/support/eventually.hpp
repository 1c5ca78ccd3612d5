#pragma once

#include <chrono>
#include <thread>

namespace caslock::test {

/// How long a test waits for what must happen. Only a failing test waits that long.
inline constexpr std::chrono::seconds patience{60};

/// Polls until `condition()` holds, and says whether it did within `limit`.
///
///     ASSERT_TRUE(eventually([&] { return !lock.held(); }));
template <class Condition>
[[nodiscard]] bool eventually(Condition condition, std::chrono::nanoseconds limit = patience) {
    using namespace std::chrono_literals;
    const auto end = std::chrono::steady_clock::now() + limit;
    for (auto pause = 1ms; !condition(); pause += pause < 20ms ? 1ms : 0ms) {
        if (std::chrono::steady_clock::now() > end) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

}  // namespace caslock::test
