#include "client/table.hpp"

#include "base/text.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"

#include <thread>
#include <utility>

namespace caslock::detail {

Table::Table(std::string_view url, const ClientOptions& options, Reporter& reporter)
    : tag_{random_text(rules::tag_length)},
      name_{options.table},
      timeout_{options.timeout},
      reporter_{reporter},
      store_{store::open(url, options,
                         {tag_, std::bind_front(&Wakeups::wake, &wakeups_),
                          std::bind_front(&Reporter::log, &reporter)})} {}

std::string Table::new_id() const {
    return tag_ + random_text(rules::id_length - rules::tag_length);
}

void Table::require_whole(const Snapshot& seen) const {
    if (seen.damage.empty()) return;
    fail(ErrorKind::table,
         "the row of the lock {} in {} is damaged: {}; mend it, or delete it once nobody holds it",
         quote(seen.row.name), name_, seen.damage);
}

Snapshot Table::read(std::string_view name, Race& race, Call call) {
    if (race.wants_reservation()) {
        const auto asked_at = now();
        if (store_->reserve(name, race.reservation(), call)) race.reserve(asked_at);
    }
    return store_->read(name, store::Access::write, call);
}

bool Table::commit(const Snapshot& seen, const rules::Row& next, Durability durability, Race& race,
                   Call call) {
    if (next.version == seen.row.version) {
        if (std::exchange(race, {}).reserved() && seen.reserved()) {
            auto unreserved = seen.row;
            rules::drop_expired(unreserved, seen.now);
            ++unreserved.version;
            store_->swap({seen.row.version, unreserved}, call);
        }
        return true;
    }
    if (store::version_leads(next, seen.now)) durability = Durability::full;
    std::string_view head;
    if (!next.queue.empty() && next.queue.front().turn_ends == seen.now + rules::turn) {
        head = next.queue.front().id;
    }
    const bool ours = is_ours(head);
    const auto others = race.reserved(seen.asked_at) ? Time{} : seen.reserved_until;
    if ((others != Time{} && !race.urgent) ||
        !store_->swap({seen.row.version, next, rules::revives_at(seen.row, next), others,
                       durability, std::string{ours ? "" : head}},
                      call)) {
        race.lose(now() - seen.asked_at);
        return false;
    }
    race = {};
    if (ours) wakeups_.wake(head);
    return true;
}

std::optional<Snapshot> Table::try_change(std::string_view name, Durability durability, Race& race,
                                          Call call, const Rule& rule) {
    auto seen = read(name, race, call);
    require_whole(seen);
    auto next = seen.row;
    rule(next, seen.now);
    if (!seen.exists && next.version != seen.row.version) {
        store_->create(name, call);
        return std::nullopt;
    }
    if (!commit(seen, next, durability, race, call)) return std::nullopt;
    return seen;
}

Snapshot Table::change(std::string_view name, Durability durability, Call call, const Rule& rule) {
    Race race;
    for (Pauses pauses{holder_contention};; back_off(name, pauses, call.deadline)) {
        if (auto seen = try_change(name, durability, race, call, rule)) return std::move(*seen);
    }
}

void Table::back_off(std::string_view name, Pauses& pauses, Instant deadline) const {
    const auto pause = pauses.next();
    // A call that began just before its deadline would cost a good connection.
    if (now() + 2 * pause >= deadline) fail_locked(name);
    std::this_thread::sleep_for(pause);
}

void Table::require_no_obstacle(std::string_view name) const {
    store_->require_no_obstacle(name, {now() + std::min<Duration>(timeout_, 1s)});
}

void Table::fail_locked(std::string_view name) const {
    require_no_obstacle(name);
    fail(ErrorKind::unavailable,
         "the row of the lock {} cannot be written, since other transactions keep it locked: end "
         "any open transaction on {}, or try again",
         quote(name), printable(store_->describe()));
}

bool Table::pause_after(const Error& error, std::string_view name, Retries& retries,
                        Instant patience) {
    const auto pause = retries.after(error, patience, store_->reached());
    if (!pause) {
        gave_up_at_ = now();
        return false;
    }
    reporter_.event(EventKind::retried, name, 0, *pause, error.what());
    std::this_thread::sleep_for(*pause);
    return true;
}

}  // namespace caslock::detail
