#include "engine/watchers.hpp"

#include <utility>

namespace caslock::engine {

void Watchers::add(std::uint64_t id, OnHolders on_holders, Instant now) {
    watchers_.push_back({id, std::move(on_holders), now});
}

void Watchers::remove(std::uint64_t id) {
    std::erase_if(watchers_, [&](const Watcher& watcher) { return watcher.id == id; });
}

void Watchers::on_row(const store::Snapshot& seen, Instant read_at, Context& context) {
    if (watchers_.empty()) return;
    std::vector<Holder> holders;
    for (const auto* grant : rules::grants(seen.row)) {
        if (grant->open() && grant->active(seen.now)) {
            holders.push_back({grant->owner, grant->token, grant->mode, grant->note});
        }
    }
    for (const auto& session : seen.sessions) {
        if (session.state != store::SqlSession::State::held) continue;
        holders.push_back({session.owner(), 0, Mode::exclusive, session.note});
    }
    for (auto& watcher : watchers_) {
        if (watcher.began > read_at) continue;
        watcher.retries = {};
        watcher.told_failure = false;
        if (std::exchange(watcher.told, holders) == holders) continue;
        context.outbox.notices.emplace_back(
            [tell = watcher.on_holders, holders] { tell(holders, std::nullopt); });
    }
}

Duration Watchers::on_failure(const Failure& failure, Instant tried_at, Context& context,
                              Instant now) {
    auto pause = forever;
    for (auto& watcher : watchers_) {
        // A follower should hear of a frozen server after one timeout, so it gets no last try.
        const auto step =
            watcher.retries.after(failure, {tried_at, 0, now}, {{}, {}, context.brief(), false});
        pause = std::min(pause, step.value_or(Backoff{}.max));
        if (step || std::exchange(watcher.told_failure, true)) continue;
        watcher.told.reset();
        context.outbox.notices.emplace_back(
            [tell = watcher.on_holders, failure] { tell({}, failure); });
    }
    return pause;
}

}  // namespace caslock::engine
