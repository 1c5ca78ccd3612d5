#include "store/backends/memory/memory_table.hpp"

#include "base/text.hpp"
#include "rules/revoke.hpp"

namespace caslock::store {

Snapshot MemoryTable::snapshot(std::string_view name, Time now) const {
    const auto found = records_.find(name);
    return to_snapshot(std::string{name}, found == records_.end() ? nullptr : &found->second, now);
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

bool MemoryTable::stall_commit(const std::string& name, const std::function<void()>& write) {
    std::unique_lock lock{mutex_};
    auto before = records_;
    lock.unlock();
    write();
    lock.lock();
    if (records_ == before) return false;
    uncommitted_[name] = std::exchange(records_, std::move(before)).at(name);
    return true;
}

void MemoryTable::end_stall(const std::string& name) {
    const std::scoped_lock lock{mutex_};
    records_[name] = std::move(uncommitted_.extract(name).mapped());
}

std::optional<rules::Row> MemoryTable::row(std::string_view name) const {
    const std::scoped_lock lock{mutex_};
    auto seen = snapshot(name, {});
    return seen.exists ? std::optional{std::move(seen.row)} : std::nullopt;
}

bool MemoryTable::force_loss(std::string_view name, Time now) {
    std::unique_lock lock{mutex_};
    auto seen = snapshot(name, now);
    std::vector<Token> tokens;
    for (const auto* grant : rules::grants(seen.row)) tokens.push_back(grant->token);
    if (rules::revoke(seen.row, now, tokens, "forced by a test", rules::Force::now).empty())
        return false;
    records_[seen.row.name] = to_record(seen.row);

    const auto subscribers = subscribers_;
    lock.unlock();
    for (const auto& subscriber : subscribers) tell(*subscriber, seen);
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

void MemoryTable::tell(Subscriber& subscriber, const Snapshot& changed) {
    std::unique_lock lock{mutex_};
    if (subscriber.closed || !subscriber.hooks.changed) return;
    auto& callers = subscriber.callers;
    callers.push_back(std::this_thread::get_id());
    lock.unlock();
    std::exception_ptr error;
    try {
        subscriber.hooks.changed(changed);
    } catch (...) {
        error = std::current_exception();
    }
    lock.lock();
    callers.erase(std::ranges::find(callers, std::this_thread::get_id()));
    if (subscriber.closed) hook_returned_.notify_all();
    if (error) std::rethrow_exception(error);
}

}  // namespace caslock::store
