// Threads by the thousand.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace bench {

/// Threads with small stacks, which std::thread cannot ask for. The destructor joins them.
class Threads {
public:
    Threads() = default;
    Threads(const Threads&) = delete;
    Threads& operator=(const Threads&) = delete;
    ~Threads() { join(); }

    /// `work` must not throw.
    void start(std::function<void()> work);
    void join();

private:
    struct Thread {
        std::function<void()> work;
        pthread_t handle{};
    };
    std::deque<Thread> threads_;
};

/// A count that many threads raise and one waits for.
class Counter {
public:
    void add();
    /// Throws if `count` is not reached within two minutes.
    void await(std::size_t count);

private:
    std::mutex mutex_;
    std::condition_variable reached_;
    std::size_t count_{};
    std::size_t awaited_{};
};

}  // namespace bench
