// Each function mirrors the statement of the same name, and tests/store runs over both stores.
#include "store/backends/memory/memory_store.hpp"

#include "base/text.hpp"
#include "rules/grant.hpp"
#include "rules/queue.hpp"
#include "store/examination.hpp"
#include "store/sql/window.hpp"

namespace caslock::store {
namespace {

bool has_valid_version(const rules::Row& row) {
    return row.version >= 0 && row.version <= rules::number_limit - 2;
}

bool allows_fast_grant(const rules::Row& row, Time now) {
    return row.exclusive.state == rules::State::free && !row.exclusive.active(now) &&
           row.version >= 0 && Time{Duration{row.version}} < now + max_version_lead;
}

bool is_held_by(const rules::Row& row, std::string_view id, Time now) {
    const auto& grant = row.exclusive;
    return grant.id == id && grant.state == rules::State::held && grant.active(now) &&
           has_valid_version(row);
}

// Unlike rules::bump_version(), SQL leaves the claims and the head's turn for readers to work out.
std::int64_t mark_written(rules::Row& row, Time now) {
    row.modified = now;
    return row.version = rules::next_version(row, now);
}

Token grant_exclusive(rules::Row& row, const Step& step, Time now) {
    const auto token = mark_written(row, now);
    row.exclusive = {{.id = std::string{step.id},
                      .owner = std::string{step.owner},
                      .since = now,
                      .expires_at = now + step.lease},
                     rules::State::held,
                     token,
                     Time{},
                     std::string{step.note}};
    return token;
}

[[noreturn]] void refuse_fence(std::string_view database) {
    detail::fail(ErrorKind::invalid,
                 "fence needs an SQL database, and {} is not one: use sqlite:PATH",
                 printable(database));
}

}  // namespace

// One call. It holds the table's mutex, and reads the database's clock once.
class MemoryStore::Transaction {
public:
    enum class Kind { ordinary, fast_grant };

    Transaction(MemoryStore& store, Call call, Kind kind = Kind::ordinary)
        : table_{*store.table_}, asked_at_{store.clock_.local()}, lock_{table_.mutex_} {
        table_.require_available();
        store.reached_ = true;
        now_ = store.clock_.database();
        const auto void_at = kind == Kind::fast_grant
                                 ? std::min(call.deadline, asked_at_ + fast_grant_window)
                                 : call.deadline;
        in_time_ = store.clock_.local() < void_at;
    }

    [[nodiscard]] Time now() const { return now_; }
    [[nodiscard]] auto& records() const { return table_.records_; }

    [[nodiscard]] Record* find(std::string_view name) const {
        const auto found = records().find(name);
        return found == records().end() ? nullptr : &found->second;
    }

    [[nodiscard]] bool may_write(std::string_view name) const {
        return in_time_ && !table_.locked_.contains(name);
    }

    [[nodiscard]] Record* find_writable(std::string_view name) const {
        return may_write(name) ? find(name) : nullptr;
    }

    [[nodiscard]] Snapshot snapshot(const Record& record) const { return record.snapshot(now_); }

    [[nodiscard]] Snapshot read(std::string_view name) const {
        if (const auto* record = find(name)) return snapshot(*record);
        return {.row = {.name = std::string{name}}, .now = now_};
    }

    [[nodiscard]] std::vector<const Record*> in_window(const Window& window) const {
        std::vector<const Record*> found;
        for (auto at = records().lower_bound(window.first);
             at != records().end() && at->first <= window.last; ++at) {
            if (at->first.starts_with(window.prefix)) found.push_back(&at->second);
        }
        return found;
    }

    // Null if the row exists or cannot be written. Its first write must set its version.
    [[nodiscard]] Record* insert(std::string_view name) const {
        if (!may_write(name) || find(name) != nullptr) return nullptr;
        return &records().emplace(name, Record{{.name = std::string{name}}}).first->second;
    }

    // These three return whether they wrote.
    bool acquire(const Step& step, Token& token) const {
        auto* record = find_writable(step.name);
        if (record == nullptr) record = insert(step.name);
        if (record == nullptr || !allows_fast_grant(record->row, now_) || record->has_claims() ||
            record->yield_until > now_ || record->row.exclusive.id == step.id) {
            return false;
        }
        token = grant_exclusive(record->row, step, now_);
        return true;
    }

    [[nodiscard]] bool renew(const Step& step) const {
        auto* record = find_writable(step.name);
        if (record == nullptr || !is_held_by(record->row, step.id, now_)) return false;
        auto& grant = record->row.exclusive;
        grant.expires_at = std::max(grant.expires_at, now_ + step.lease);
        mark_written(record->row, now_);
        return true;
    }

    bool release(const Step& step) {
        auto* record = find_writable(step.name);
        if (record == nullptr || !is_held_by(record->row, step.id, now_)) return false;
        rules::end_grant(record->row.exclusive, now_);
        mark_written(record->row, now_);
        if (!record->row.queue.empty()) notify(record->row.queue.front().id);
        return true;
    }

    void notify(const std::string& id) {
        if (!id.empty()) to_wake_.push_back(id);
    }

    // Sends the notifications, without the mutex.
    void commit() {
        lock_.unlock();
        for (const auto& id : to_wake_) table_.wake(id);
    }

private:
    MemoryTable& table_;
    Instant asked_at_;
    std::unique_lock<std::mutex> lock_;
    Time now_;
    bool in_time_ = false;
    std::vector<std::string> to_wake_;
};

MemoryStore::MemoryStore(std::shared_ptr<MemoryTable> table, Clock clock, Hooks hooks)
    : table_{std::move(table)},
      clock_{std::move(clock)},
      subscriber_{table_->subscribe(std::move(hooks))} {}

std::vector<Outcome> MemoryStore::apply(Fast what, std::span<const Step> steps, Call call) {
    using Kind = Transaction::Kind;
    Transaction work{*this, call, what == Fast::acquire ? Kind::fast_grant : Kind::ordinary};
    std::vector<Outcome> outcomes;
    outcomes.reserve(steps.size());
    for (const auto& step : steps) {
        auto& outcome = outcomes.emplace_back();
        outcome.done = what == Fast::acquire ? work.acquire(step, outcome.token)
                       : what == Fast::renew ? work.renew(step)
                                             : work.release(step);
        if (!outcome.done) outcome.seen = work.read(step.name);
    }
    work.commit();
    return outcomes;
}

std::vector<Snapshot> MemoryStore::read(std::span<const std::string_view> names, Access /*access*/,
                                        Call call) {
    const Transaction work{*this, call};
    std::vector<Snapshot> rows;
    rows.reserve(names.size());
    for (const auto name : names) rows.push_back(work.read(name));
    return rows;
}

void MemoryStore::create(std::string_view name, Call call) {
    const Transaction work{*this, call};
    if (auto* record = work.insert(name)) mark_written(record->row, work.now());
}

std::optional<Time> MemoryStore::enqueue(std::string_view name, const rules::Waiter& waiter,
                                         Time latest, Call call) {
    const Transaction work{*this, call};
    auto* record = work.find_writable(name);
    if (record == nullptr || work.now() >= latest || record->yield_until > work.now())
        return std::nullopt;
    auto& row = record->row;
    if (row.exclusive.id == waiter.id || record->has_claim(waiter.id) || !row.shared.empty() ||
        row.queue.empty() || row.queue.size() >= max_queue_length || !has_valid_version(row)) {
        return std::nullopt;
    }
    row.version = rules::next_version(row, work.now());
    record->claims_until = std::max(record->claims_until, waiter.expires_at);
    return row.queue.emplace_back(waiter).since = Time{Duration{row.version}};
}

std::optional<std::size_t> MemoryStore::position(std::string_view name, std::string_view id,
                                                 Call call) {
    const Transaction work{*this, call};
    const auto* record = work.find(name);
    if (record == nullptr || !record->has_claim(id)) return std::nullopt;
    const auto& row = record->row;
    const auto waiter = std::ranges::find(row.queue, id, &rules::Waiter::id);
    auto ahead = waiter - row.queue.begin();
    if (waiter == row.queue.end()) {
        ahead += std::ranges::find(row.shared, id, &rules::Grant::id) - row.shared.begin();
    }
    return static_cast<std::size_t>(ahead);
}

std::optional<Token> MemoryStore::take_turn(const Step& step, Call call) {
    const Transaction work{*this, call, Transaction::Kind::fast_grant};
    auto* record = work.find_writable(step.name);
    if (record == nullptr) return std::nullopt;
    auto& row = record->row;
    if (!allows_fast_grant(row, work.now()) || !row.shared.empty() || row.queue.empty() ||
        row.queue.front().id != step.id) {
        return std::nullopt;
    }
    const auto token = grant_exclusive(row, step, work.now());
    row.queue.erase(row.queue.begin());
    if (row.queue.empty()) record->claims_until = {};
    return token;
}

bool MemoryStore::reserve(std::string_view name, Duration duration, Call call) {
    const Transaction work{*this, call};
    const auto now = work.now();
    auto* record = work.find_writable(name);
    if (record == nullptr || record->reserved(now) || !has_valid_version(record->row)) return false;
    record->row.version = rules::next_version(record->row, now);
    record->yield_until = now + duration;
    return true;
}

std::optional<std::int64_t> MemoryStore::swap(const Swap& swap, Call call) {
    Transaction work{*this, call};
    auto* record = work.find_writable(swap.next.name);
    if (record == nullptr || record->row.version != swap.version || work.now() >= swap.latest) {
        return std::nullopt;
    }
    const auto version = std::max(swap.next.version, work.now().time_since_epoch().count());
    record->row = swap.next;
    record->row.version = version;
    record->row.modified = work.now();
    record->claims_until = rules::claims_until(swap.next);
    record->yield_until = swap.reserved_until;
    // The table has no columns for these.
    auto& exclusive = record->row.exclusive;
    exclusive.mode = Mode::exclusive;
    exclusive.limit = 0;
    exclusive.unknown_keys.clear();
    work.notify(swap.wake);
    work.commit();
    return version;
}

std::optional<Token> MemoryStore::share(std::string_view name, const rules::Grant& grant,
                                        Time latest, Durability /*durability*/, Call call) {
    const Transaction work{*this, call, Transaction::Kind::fast_grant};
    const auto now = work.now();
    auto* record = work.find_writable(name);
    if (record == nullptr || now >= latest || record->yield_until > now) return std::nullopt;
    auto& row = record->row;
    const auto limited = [](const rules::Grant& holder) { return holder.limit != 0; };
    if (!allows_fast_grant(row, now) || !row.queue.empty() ||
        row.shared.size() >= max_shared_holders || std::ranges::any_of(row.shared, limited) ||
        rules::find_grant(row, grant.id) != nullptr) {
        return std::nullopt;
    }
    record->claims_until = std::max(record->claims_until, grant.expires_at);
    return row.shared.emplace_back(grant).token = mark_written(row, now);
}

bool MemoryStore::amend(const Amendment& amendment, Call call) {
    Transaction work{*this, call};
    const auto now = work.now();
    auto* record = work.find_writable(amendment.name);
    if (record == nullptr || !amendment.before.active(now) || record->yield_until > now)
        return false;
    auto& row = record->row;
    const auto claim = std::ranges::find(row.shared, amendment.before);
    if (claim == row.shared.end() || !has_valid_version(row)) return false;
    if (amendment.after) {
        *claim = *amendment.after;
        record->claims_until = std::max(record->claims_until, claim->expires_at);
        row.version = rules::next_version(row, now);
    } else {
        if (row.shared.size() + row.queue.size() == 1) return false;
        row.shared.erase(claim);
        mark_written(row, now);
    }
    work.notify(amendment.wake);
    work.commit();
    return true;
}

bool MemoryStore::refresh(std::string_view name, const rules::Waiter& before,
                          const rules::Waiter& after, Call call) {
    Transaction work{*this, call};
    const auto now = work.now();
    auto* record = work.find_writable(name);
    if (record == nullptr || !before.active(now) || record->yield_until > now) return false;
    auto& row = record->row;
    const auto claim = std::ranges::find(row.queue, before);
    if (claim == row.queue.end() || !has_valid_version(row)) return false;
    *claim = after;
    record->claims_until = std::max(record->claims_until, after.expires_at);
    row.version = rules::next_version(row, now);
    work.commit();
    return true;
}

void MemoryStore::require_no_obstacle(std::string_view /*name*/, Call call) { init(call); }

std::vector<Snapshot> MemoryStore::claimed(Call call) {
    const Transaction work{*this, call};
    std::vector<Snapshot> rows;
    for (const auto& [name, record] : work.records()) {
        if (record.claims_until > work.now()) rows.push_back(work.snapshot(record));
    }
    return rows;
}

std::optional<Window> MemoryStore::window(std::string_view prefix, const Window* previous,
                                          Call call) {
    auto next = start_window(prefix, previous);
    if (!next) return std::nullopt;
    const Transaction work{*this, call};
    const auto first = work.records().lower_bound(next->first);
    const auto end = std::ranges::next(first, window_rows, work.records().end());
    if (end == first) return std::nullopt;
    next->last = std::prev(end)->first;
    return next;
}

std::vector<Snapshot> MemoryStore::scan(const Window& window, Call call) {
    const Transaction work{*this, call};
    std::vector<Snapshot> rows;
    for (const auto* record : work.in_window(window)) {
        const auto& grant = record->row.exclusive;
        if (grant.state != rules::State::free || grant.active(work.now()) || record->has_claims() ||
            !has_valid_version(record->row)) {
            rows.push_back(work.snapshot(*record));
        }
    }
    return rows;
}

std::size_t MemoryStore::purge(const Window& window, Duration retention, bool dry_run, Call call) {
    const Transaction work{*this, call};
    const auto cutoff = work.now() - retention;
    std::size_t count = 0;
    for (const auto* record : work.in_window(window)) {
        const auto& row = record->row;
        const auto last_use =
            std::max({Time{Duration{row.version}}, row.exclusive.expires_at, record->claims_until});
        if (row.exclusive.open() || record->has_claims() || last_use >= cutoff ||
            !has_valid_version(row))
            continue;
        if (dry_run) {
            ++count;
        } else if (work.may_write(row.name)) {
            count += work.records().erase(std::string{row.name});
        }
    }
    return count;
}

// There is nothing to create, but it fails as any call does.
void MemoryStore::init(Call call) { Transaction{*this, call}.commit(); }

Location MemoryStore::locate(Call call) {
    init(call);
    return {table_->name_, true};
}

Examination MemoryStore::examine(Call /*call*/) { return {.engine = "memory"}; }

Snapshot MemoryStore::fence(soci::session& /*sql*/, const FencedGrant& /*grant*/) {
    refuse_fence(describe());
}

std::string MemoryStore::fence_sql(const FencedGrant& /*grant*/) const { refuse_fence(describe()); }

}  // namespace caslock::store
