#include "store/backends/memory/memory_store.hpp"

#include "store/examination.hpp"
#include "store/sql/window.hpp"

namespace caslock::store {
namespace {

using rules::micros;

bool is_simply_free(const rules::Record& record, Time now) {
    return record.state == "free" && record.expires_at <= micros(now) && record.claims.empty();
}

bool is_idle_since(const rules::Record& record, Time cutoff) {
    return (record.state == "free" || record.state == "revoked") && record.claims.empty() &&
           std::max({record.version, record.expires_at, record.claims_until}) < micros(cutoff);
}

template <class Visit>
void visit_window(MemoryTable::Records& records, const Window& window, const Visit& visit) {
    for (auto next = records.lower_bound(window.first);
         next != records.end() && next->first <= window.last;) {
        if (const auto at = next++; at->first.starts_with(window.prefix)) visit(at);
    }
}

}  // namespace

MemoryStore::MemoryStore(std::shared_ptr<MemoryTable> table, Clock clock, Hooks hooks,
                         std::unique_ptr<WakeUps> wake_ups)
    : table_{std::move(table)},
      clock_{std::move(clock)},
      subscriber_{table_->subscribe(std::move(hooks))},
      wake_ups_{std::move(wake_ups)} {}

std::unique_lock<std::mutex> MemoryStore::enter() {
    std::unique_lock lock{table_->mutex_};
    table_->require_available();
    reached_ = true;
    return lock;
}

std::vector<Snapshot> MemoryStore::read(std::span<const std::string_view> names, Access /*access*/,
                                        Call /*call*/) {
    const auto lock = enter();
    const auto now = clock_.database();
    std::vector<Snapshot> rows;
    rows.reserve(names.size());
    for (const auto name : names) rows.push_back(table_->snapshot(name, now));
    return rows;
}

std::vector<Written> MemoryStore::write(std::span<const Write> writes, Call call) {
    const auto sent_at = clock_.local();
    const auto lock = enter();
    const auto now = clock_.database();
    const auto arrived_at = clock_.local();
    const auto edited = [&](const Write& write) -> std::optional<rules::Record> {
        const bool adds_id = write.change.edit->kind == rules::Edit::Kind::adds_id;
        const auto void_at =
            adds_id ? std::min(call.deadline, sent_at + call.window) : call.deadline;
        const auto found = table_->records_.find(write.name);
        const bool exists = found != table_->records_.end();
        if (write.creates == exists || table_->is_locked(write.name)) return std::nullopt;
        auto record = exists ? found->second : rules::Record{};
        if (!write.change.apply(record, {.now = now, .in_time = arrived_at < void_at}))
            return std::nullopt;
        return record;
    };
    const bool all_apply = std::ranges::all_of(
        writes, [&](const Write& write) { return !write.all_or_none || edited(write); });

    std::vector<Written> versions;
    versions.reserve(writes.size());
    for (const auto& write : writes) {
        auto& version = versions.emplace_back();
        if (auto record = edited(write); record && (all_apply || !write.all_or_none)) {
            version = write.change.edit->tells_version() ? record->version : 0;
            table_->records_[write.name] = std::move(*record);
        }
    }
    return versions;
}

void MemoryStore::explain_miss(std::string_view /*name*/, Call /*call*/) { enter(); }

std::vector<Snapshot> MemoryStore::claimed(Call /*call*/) {
    const auto lock = enter();
    const auto now = clock_.database();
    std::vector<Snapshot> rows;
    for (const auto& [name, record] : table_->records_) {
        if (record.claims_until > micros(now)) rows.push_back(to_snapshot(name, &record, now));
    }
    return rows;
}

std::optional<Window> MemoryStore::window(std::string_view prefix, const Window* previous,
                                          Call /*call*/) {
    auto next = start_window(prefix, previous);
    if (!next) return std::nullopt;
    const auto lock = enter();
    auto room = window_rows(previous);
    for (auto at = table_->records_.lower_bound(next->first);
         room > 0 && at != table_->records_.end() && at->first.starts_with(prefix); ++at, --room) {
        next->last = at->first;
    }
    next->is_last = room > 0;
    return next->last.empty() ? std::nullopt : next;
}

std::vector<Snapshot> MemoryStore::scan(const Window& window, Call /*call*/) {
    const auto lock = enter();
    const auto now = clock_.database();
    std::vector<Snapshot> rows;
    visit_window(table_->records_, window, [&](auto at) {
        if (rows.size() < page_rows && !is_simply_free(at->second, now))
            rows.push_back(to_snapshot(at->first, &at->second, now));
    });
    return rows;
}

std::size_t MemoryStore::purge(const Window& window, Duration retention, bool dry_run,
                               Call /*call*/) {
    const auto lock = enter();
    const auto cutoff = clock_.database() - retention;
    std::size_t count = 0;
    visit_window(table_->records_, window, [&](auto at) {
        if (!is_idle_since(at->second, cutoff) || (!dry_run && table_->is_locked(at->first)))
            return;
        if (!dry_run) table_->records_.erase(at);
        ++count;
    });
    return count;
}

// There is nothing to create, but it fails as any call does.
void MemoryStore::init(Call /*call*/) { enter(); }

Location MemoryStore::locate(Call call) {
    init(call);
    return {table_->name_, true};
}

Examination MemoryStore::examine(Call /*call*/) { return {.engine = "memory"}; }

// The application's transaction is on another database, so these can only check the hold.
Snapshot MemoryStore::fence(soci::session& /*sql*/, const FencedGrant& grant) {
    return read_one(grant.name, Access::write, {detail::never});
}

std::string MemoryStore::fence_sql(const FencedGrant& /*grant*/) const {
    return "SELECT 1 AS held";
}

}  // namespace caslock::store
