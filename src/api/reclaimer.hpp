#pragma once

#include "liveness/files.hpp"
#include "runtime/runtime.hpp"

#include <atomic>
#include <condition_variable>
#include <map>

namespace caslock::detail {

/// AcquireOptions::reclaim: releases the holds of dead processes that are in a request's way, and
/// lets others do the same with ours. Thread-safe.
class Reclaimer {
public:
    /// Empty if there is nothing to release.
    using Event = std::function<void(engine::Engine&, store::Instant)>;

    /// With no `file`, it makes one when it first needs it.
    Reclaimer(runtime::Runtime& runtime, std::shared_ptr<const liveness::File> file)
        : runtime_{runtime}, file_{std::move(file)} {}
    ~Reclaimer() { stop(); }

    /// What must reach the engine just before a request for this name.
    [[nodiscard]] Event before_request(std::string_view name);
    /// Goes on looking for dead holders while the result lives.
    [[nodiscard]] std::shared_ptr<const void> during_wait(std::string_view name);
    /// Our hold can be reclaimed while the result lives. A failure goes to the log.
    [[nodiscard]] std::shared_ptr<const void> offer(const engine::Grant& grant) noexcept;
    /// What offer() links to. Throws `refused`.
    [[nodiscard]] std::shared_ptr<const liveness::File> file();

    /// Comes before the Runtime's.
    void stop();

private:
    struct Awaited {
        std::size_t waiters = 0;
        /// Grants that are being released, or turned out to be of another table.
        std::set<std::string> tried{};
    };

    Event release(const std::string& name, const std::vector<std::string>& ids);
    void start_poller();
    void poll();
    void look_for_dead_holders(std::unique_lock<std::mutex>& lock);
    void warn_once(const std::exception& error) noexcept;

    runtime::Runtime& runtime_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::shared_ptr<const liveness::File> file_;
    std::map<std::string, Awaited, std::less<>> awaited_;
    std::atomic<bool> warned_ = false;
    bool stopping_ = false;
    std::thread poller_;
};

}  // namespace caslock::detail
