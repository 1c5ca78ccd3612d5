#pragma once

#include "store/store.hpp"

#include <array>
#include <future>

namespace caslock::store {

/// Gathers the fast steps of many threads into one statement.
///
/// A caller that finds a lane free goes at once and alone. Otherwise it opens a batch, which others
/// join while it waits for a lane, and then it sends them all.
class Batcher {
public:
    using Send = std::function<std::vector<Outcome>(Fast, std::span<const Step>, Call)>;

    Batcher(std::size_t lanes, Send send) : free_lanes_{lanes}, send_{std::move(send)} {}

    Outcome apply(Fast what, const Step& step, Call call);

private:
    struct Batch;
    class Lane;

    void lead(Fast what, Batch& batch, std::unique_lock<std::mutex>& lock);

    std::mutex mutex_;
    std::condition_variable lane_freed_;
    std::size_t free_lanes_;
    std::size_t leaders_waiting_ = 0;
    std::array<std::shared_ptr<Batch>, 3> open_;  // For each kind of Fast.
    const Send send_;
};

}  // namespace caslock::store
