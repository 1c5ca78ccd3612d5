#include "client/wakeups.hpp"

#include <utility>

namespace caslock::detail {

Wakeups::Sleeper::Sleeper(Wakeups& all, std::string_view name, std::string_view id)
    : all_{all}, id_{id} {
    const std::scoped_lock lock{all_.mutex_};
    by_name_ = all_.by_name_.emplace(name, this);
    all_.by_id_.emplace(id, this);
}

Wakeups::Sleeper::~Sleeper() {
    const std::scoped_lock lock{all_.mutex_};
    all_.by_name_.erase(by_name_);
    all_.by_id_.erase(id_);
}

bool Wakeups::Sleeper::sleep_until(Instant end) {
    std::unique_lock lock{all_.mutex_};
    wait_until(signal_, lock, end, [&] { return woken_; });
    return std::exchange(woken_, false);
}

void Wakeups::Sleeper::wake() {
    const std::scoped_lock lock{all_.mutex_};
    wake_locked();
}

void Wakeups::Sleeper::wake_locked() {
    woken_ = true;
    signal_.notify_one();
}

void Wakeups::Sleeper::set_rank(Time rank) {
    const std::scoped_lock lock{all_.mutex_};
    rank_ = rank;
}

void Wakeups::wake_first(std::string_view name) {
    const std::scoped_lock lock{mutex_};
    const auto [begin, end] = by_name_.equal_range(name);
    const auto first = std::min_element(
        begin, end, [](const auto& a, const auto& b) { return a.second->rank_ < b.second->rank_; });
    if (first != end) first->second->wake_locked();
}

void Wakeups::wake(std::string_view id) {
    const std::scoped_lock lock{mutex_};
    if (id.empty()) {
        for (const auto& [_, sleeper] : by_id_) sleeper->wake_locked();
    } else if (const auto found = by_id_.find(id); found != by_id_.end()) {
        found->second->wake_locked();
    }
}

}  // namespace caslock::detail
