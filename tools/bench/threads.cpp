#include "threads.hpp"

#include <fmt/format.h>

#include <system_error>

namespace bench {

void Threads::start(std::function<void()> work) {
    constexpr std::size_t stack_bytes = 256 * 1024;
    pthread_attr_t attributes{};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    threads_.push_back({std::move(work)});
    const auto run = [](void* thread) -> void* {
        static_cast<Thread*>(thread)->work();
        return nullptr;
    };
    const int error = pthread_create(&threads_.back().handle, &attributes, run, &threads_.back());
    pthread_attr_destroy(&attributes);
    if (error == 0) return;
    threads_.pop_back();
    throw std::system_error{error, std::generic_category(), "cannot start a thread"};
}

void Threads::join() {
    for (const Thread& thread : threads_) pthread_join(thread.handle, nullptr);
    threads_.clear();
}

void Counter::add() {
    const std::scoped_lock guard{mutex_};
    if (++count_ == awaited_) reached_.notify_one();
}

void Counter::await(std::size_t count) {
    std::unique_lock guard{mutex_};
    awaited_ = count;
    if (!reached_.wait_for(guard, std::chrono::minutes{2}, [&] { return count_ >= count; })) {
        throw std::runtime_error{fmt::format("only {} of {} threads made progress", count_, count)};
    }
}

}  // namespace bench
