#include "pending.hpp"

#include "support/eventually.hpp"

#include <latch>

namespace caslock::test {

Pending::Pending(Locker& locker, std::string name, AcquireOptions options) {
    options.cancel = stop_.get_token();
    result_ = std::async(std::launch::async, [&locker, name = std::move(name), options] {
        return options.wait == Duration{} ? locker.acquire(name, options)
                                          : locker.try_acquire(name, options);
    });
}

bool Pending::ends_within(Duration time) const {
    return result_.wait_for(time) == std::future_status::ready;
}

std::optional<Lock> Pending::result() {
    if (!ends_within(patience)) throw std::runtime_error{"the request still waits"};
    return result_.get();
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& body) {
    std::latch start{static_cast<std::ptrdiff_t>(count)};
    std::vector<std::future<void>> threads;
    threads.reserve(count);
    for (std::size_t index = 0; index < count; ++index) {
        threads.push_back(std::async(std::launch::async, [&, index] {
            start.arrive_and_wait();
            body(index);
        }));
    }
    for (auto& thread : threads) thread.get();
}

}  // namespace caslock::test
