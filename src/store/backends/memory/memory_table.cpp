#include "store/backends/memory/memory_table.hpp"

#include "base/text.hpp"
#include "rules/revoke.hpp"

namespace caslock::store {
namespace {

// What the SQL store would find when it read the row back, so that a simulation notices too.
std::string_view find_damage(const rules::Row& row) {
    if (row.version < 0 || row.version >= rules::number_limit - 1) {
        return "the column version is not a whole number from 0 to 2^53";
    }
    const auto incomplete = [](const rules::Claim& claim) {
        return claim.id.empty() || claim.expires_at <= Time{};
    };
    const auto out_of_order = [](const auto& a, const auto& b) { return a.since >= b.since; };
    const auto not_shared = [](const rules::Grant& grant) { return grant.mode != Mode::shared; };
    const bool invalid = std::ranges::any_of(row.queue, incomplete) ||
                         std::ranges::any_of(row.shared, incomplete) ||
                         std::ranges::any_of(row.shared, not_shared) ||
                         std::ranges::adjacent_find(row.queue, out_of_order) != row.queue.end();
    return invalid ? "the column claims is not a JSON array of claims" : "";
}

}  // namespace

bool MemoryTable::Record::has_claim(std::string_view id) const {
    return std::ranges::find(row.queue, id, &rules::Waiter::id) != row.queue.end() ||
           std::ranges::find(row.shared, id, &rules::Grant::id) != row.shared.end();
}

Snapshot MemoryTable::Record::snapshot(Time now) const {
    const auto damage = find_damage(row);
    return {.row = damage.empty() ? row : rules::Row{.name = row.name},
            .exists = true,
            .now = now,
            .damage = std::string{damage},
            .reserved_until = reserved(now) ? yield_until : Time{}};
}

void MemoryTable::require_available() const {
    if (available_) return;
    detail::fail(ErrorKind::unavailable, "{} is unavailable: a test has turned it off",
                 printable(url_));
}

void MemoryTable::set_available(bool available) {
    const std::scoped_lock lock{mutex_};
    available_ = available;
}

void MemoryTable::set_row_locked(std::string_view name, bool locked) {
    const std::scoped_lock lock{mutex_};
    if (locked) {
        locked_.emplace(name);
    } else {
        locked_.erase(std::string{name});
    }
}

std::optional<rules::Row> MemoryTable::row(std::string_view name) const {
    const std::scoped_lock lock{mutex_};
    const auto found = records_.find(name);
    return found == records_.end() ? std::nullopt : std::optional{found->second.row};
}

bool MemoryTable::force_loss(std::string_view name, Time now) {
    std::unique_lock lock{mutex_};
    const auto found = records_.find(name);
    if (found == records_.end()) return false;
    auto& record = found->second;
    auto next = record.row;
    std::vector<Token> tokens;
    for (const auto* grant : rules::grants(next)) tokens.push_back(grant->token);
    if (rules::revoke(next, now, tokens, "forced by a test", rules::Force::now).empty())
        return false;
    record.claims_until = rules::claims_until(next);
    record.row = std::move(next);

    const auto seen = record.snapshot(now);
    const auto subscribers = subscribers_;
    lock.unlock();
    for (const auto& subscriber : subscribers) {
        if (!subscriber->hooks.changed) continue;
        call_hook(*subscriber, [&] { subscriber->hooks.changed(seen); });
    }
    if (!seen.row.queue.empty()) wake(seen.row.queue.front().id);
    return true;
}

std::shared_ptr<MemoryTable::Subscriber> MemoryTable::subscribe(Hooks hooks) {
    auto subscriber = std::make_shared<Subscriber>(Subscriber{std::move(hooks)});
    const std::scoped_lock lock{mutex_};
    subscribers_.push_back(subscriber);
    return subscriber;
}

void MemoryTable::unsubscribe(const std::shared_ptr<Subscriber>& subscriber) {
    std::unique_lock lock{mutex_};
    subscriber->closed = true;
    std::erase(subscribers_, subscriber);
    // A hook may close its own store.
    const auto is_this_thread = [](std::thread::id id) { return id == std::this_thread::get_id(); };
    hook_returned_.wait(lock,
                        [&] { return std::ranges::all_of(subscriber->callers, is_this_thread); });
}

void MemoryTable::call_hook(Subscriber& subscriber, const std::function<void()>& hook) {
    std::unique_lock lock{mutex_};
    if (subscriber.closed) return;
    auto& callers = subscriber.callers;
    callers.push_back(std::this_thread::get_id());
    lock.unlock();
    std::exception_ptr error;
    try {
        hook();
    } catch (...) {
        error = std::current_exception();
    }
    lock.lock();
    callers.erase(std::ranges::find(callers, std::this_thread::get_id()));
    if (subscriber.closed) hook_returned_.notify_all();
    if (error) std::rethrow_exception(error);
}

void MemoryTable::wake(std::string_view id) {
    if (id.empty()) return;
    std::unique_lock lock{mutex_};
    std::vector<std::shared_ptr<Subscriber>> listeners;
    std::ranges::copy_if(subscribers_, std::back_inserter(listeners), [&](const auto& each) {
        return each->hooks.wake && each->hooks.tag == rules::client_tag(id);
    });
    lock.unlock();
    for (const auto& listener : listeners) call_hook(*listener, [&] { listener->hooks.wake(id); });
}

}  // namespace caslock::store
