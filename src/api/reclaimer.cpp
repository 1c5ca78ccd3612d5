#include "api/reclaimer.hpp"

#include "rules/grant.hpp"

#include <utility>

namespace caslock::detail {
namespace {

constexpr Duration liveness_poll_interval = std::chrono::milliseconds{100};
constexpr Duration restore_interval = std::chrono::seconds{1};

}  // namespace

Reclaimer::Event Reclaimer::before_request(std::string_view name) {
    // To make the file can take long, which must not come out of a lease. offer() tells a failure.
    ignoring_errors([&] { std::ignore = file(); });
    return release(std::string{name}, liveness::dead_grants(name));
}

Reclaimer::Event Reclaimer::release(const std::string& name, const std::vector<std::string>& ids) {
    if (ids.empty()) return {};
    struct Found {
        std::vector<rules::Grant> grants;
        Time now;
    };
    const auto found = std::make_shared<Found>();
    const auto rule = [ids, found](rules::Row& row, Time time, bool /*in_doubt*/) {
        *found = {{}, time};
        for (const auto& id : ids) {
            if (const auto* grant = rules::find_grant(row, id)) found->grants.push_back(*grant);
            // One that has expired stays, as the evidence of a crash.
            if (rules::status_of(row, time, id) != rules::GrantStatus::gone)
                rules::release(row, time, id);
        }
    };
    const auto on_done = [this, name, ids, found](const std::optional<engine::Failure>& failure) {
        if (failure) {
            const std::scoped_lock lock{mutex_};
            const auto awaited = awaited_.find(name);
            if (awaited != awaited_.end()) awaited->second.tried.clear();
            return;
        }
        for (const auto& grant : found->grants) {
            liveness::remove_link(name, grant.id);
            if (!grant.active(found->now) || grant.state == rules::State::free) continue;
            runtime_.events().dispatch(
                {EventKind::reclaimed, name, grant.token, found->now - grant.since, grant.owner});
        }
    };
    return [name, rule, on_done](engine::Engine& engine, store::Instant at) {
        engine.change(name, rule, store::Durability::relaxed, on_done, at);
    };
}

std::shared_ptr<const void> Reclaimer::during_wait(std::string_view name) {
    const std::scoped_lock lock{mutex_};
    start_poller();
    const auto entry = awaited_.try_emplace(std::string{name}).first;
    ++entry->second.waiters;
    changed_.notify_all();
    return {this, [this, entry](const void* /*self*/) {
                const std::scoped_lock again{mutex_};
                if (--entry->second.waiters == 0) awaited_.erase(entry);
            }};
}

// The request may be the next of a set, with nobody to throw to. The lease then decides.
void Reclaimer::start_poller() {
    if (poller_.joinable() || stopping_) return;
    ignoring_errors([&] { poller_ = start_thread([this] { poll(); }); });
}

void Reclaimer::poll() {
    std::unique_lock lock{mutex_};
    for (;;) {
        changed_.wait_for(lock, restore_interval - liveness_poll_interval,
                          [&] { return stopping_ || !awaited_.empty(); });
        if (changed_.wait_for(lock, liveness_poll_interval, [&] { return stopping_; })) return;
        look_for_dead_holders(lock);
        try {
            if (file_) file_->restore();
        } catch (const Error& error) {
            warn_once(error);
        }
    }
}

void Reclaimer::look_for_dead_holders(std::unique_lock<std::mutex>& lock) {
    for (auto next = awaited_.begin(); next != awaited_.end();) {
        const auto name = next->first;
        lock.unlock();
        auto ids = liveness::dead_grants(name);
        lock.lock();
        if (const auto awaited = awaited_.find(name); awaited != awaited_.end()) {
            std::erase_if(ids,
                          [&](const auto& id) { return !awaited->second.tried.insert(id).second; });
            lock.unlock();
            if (const auto event = release(name, ids)) runtime_.post(event);
            lock.lock();
        }
        next = awaited_.upper_bound(name);
    }
}

std::shared_ptr<const liveness::File> Reclaimer::file() {
    const std::scoped_lock lock{mutex_};
    if (!file_) file_ = std::make_shared<liveness::File>();
    return file_;
}

std::shared_ptr<const void> Reclaimer::offer(const engine::Grant& grant) noexcept {
    try {
        auto link = file()->link(grant.name, grant.id);
        const std::scoped_lock lock{mutex_};
        start_poller();
        return link;
    } catch (const std::exception& error) {
        warn_once(error);
        return nullptr;
    }
}

void Reclaimer::warn_once(const std::exception& error) noexcept {
    if (warned_.exchange(true)) return;
    ignoring_errors([&] {
        runtime_.events().log(LogLevel::warning,
                              std::string{"after a crash, the lease will decide: "} + error.what());
    });
}

void Reclaimer::stop() {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    changed_.notify_all();
    lock.unlock();
    if (poller_.joinable()) poller_.join();
}

}  // namespace caslock::detail
