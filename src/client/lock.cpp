#include "base/text.hpp"
#include "client/release.hpp"

#include <atomic>

namespace caslock {

using namespace detail;

// One of the entries that a Hold counts.
struct Lock::Entry {
    explicit Entry(std::shared_ptr<Hold> entered) : hold{std::move(entered)} {}

    const std::shared_ptr<Hold> hold;
    std::atomic<bool> released = false;
};

namespace {

const std::string nothing;

// Null if the Lock was moved from, or inherited through fork.
template <class Entry>
Hold* usable(const std::unique_ptr<Entry>& entry) {
    return entry && !entry->hold->core->forked() ? entry->hold.get() : nullptr;
}

template <class Work>
void while_held(const Lock& lock, Work work, Instant patience = {}) {
    auto& hold = Access::held(lock);
    auto& core = *hold.core;
    try {
        const Core::Visit visit{core};
        core.table.retrying(
            hold.terms.name, [&](Call call, bool /*in_doubt*/) { work(hold, call); }, patience);
    } catch (const Error&) {
        if (hold.held()) throw;
    }
    Access::held(lock);
}

void keep_in_background(const std::shared_ptr<Hold>& hold, Instant until) {
    hold->owe_keep(until);
    const auto keep = [hold](rules::Row& row, Time time) {
        rules::keep_for(row, time, hold->terms.id, hold->owed_keep());
    };
    hold->core->sweeper.add(
        {hold->terms.name, keep, [hold] { return hold->held(); }, Durability::full});
}

}  // namespace

Hold& Access::held(const Lock& lock) {
    auto* hold = usable(lock.entry_);
    if (hold != nullptr && lock.held()) return *hold;
    const auto why = lock.why_lost();
    if (why.empty()) fail(ErrorKind::lost, "the lock {} is not held any more", quote(lock.name()));
    if (hold == nullptr) fail_lost(lock.name(), why);
    // A copy, since a callback may destroy the Lock.
    const auto kept = lock.entry_->hold;
    kept->core->keeper.announce(*kept);
    fail_lost(kept->terms.name, why);
}

void Access::give_back(Lock& lock) noexcept {
    auto& entry = *lock.entry_;
    if (entry.released.exchange(true) || !entry.hold->leave()) return;
    ignoring_errors([&] { withdraw(*entry.hold); });
}

Lock::Lock(std::shared_ptr<Hold> hold) : entry_{std::make_unique<Entry>(std::move(hold))} {}

Lock::Lock(Lock&& other) noexcept = default;

Lock& Lock::operator=(Lock&& other) noexcept {
    Lock old{std::move(other)};
    entry_.swap(old.entry_);
    return *this;
}

Lock::~Lock() {
    try {
        release();
    } catch (const std::exception& error) {
        const auto* known = dynamic_cast<const Error*>(&error);
        if (known != nullptr && known->kind() == ErrorKind::lost) return;  // Already reported.
        ignoring_errors([&] {
            entry_->hold->core->reporter.log(
                LogLevel::warning,
                fmt::format("{} is not yet released, and may be left to its lease: {}",
                            quote(name()), error.what()));
        });
    }
}

const std::string& Lock::name() const noexcept {
    return entry_ ? entry_->hold->terms.name : nothing;
}

const std::string& Lock::owner() const noexcept {
    return entry_ ? entry_->hold->terms.owner : nothing;
}

Token Lock::token() const noexcept { return entry_ ? entry_->hold->terms.token : 0; }

bool Lock::held() const noexcept {
    const auto* hold = usable(entry_);
    return hold != nullptr && !entry_->released && hold->held();
}

std::stop_token Lock::lost() const {
    if (auto* hold = usable(entry_)) return hold->core->keeper.lost_token(*hold);
    std::stop_source stopped;
    stopped.request_stop();
    return stopped.get_token();
}

std::string Lock::why_lost() const {
    if (const auto* hold = usable(entry_)) return hold->why_lost();
    return entry_ ? "it belongs to the process that this one was forked from" : "";
}

LeaseClock::time_point Lock::deadline() const noexcept {
    const auto* hold = usable(entry_);
    return hold != nullptr ? hold->deadline() : LeaseClock::time_point{};
}

void Lock::renew() const {
    while_held(*this, [](Hold& hold, Call call) {
        if (now() <= hold.terms.renew_until) hold.core->keeper.renew(hold, call);
    });
}

void Lock::keep_for(Duration duration) const {
    check_range("the time to keep the lock", duration, Duration{}, max_duration);
    const auto until = now() + duration;
    const auto keep = [&](Hold& hold, Call call) {
        rules::GrantStatus standing{};
        const auto seen = hold.core->table.change(
            hold.terms.name, Durability::full, call, [&](rules::Row& row, Time time) {
                standing = rules::keep_for(row, time, hold.terms.id, duration);
            });
        Keeper::learn(hold, standing, seen);
    };
    try {
        while_held(*this, keep, deadline());
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::unavailable) keep_in_background(entry_->hold, until);
        throw;
    }
}

void Lock::release() {
    auto* hold = usable(entry_);
    if (hold == nullptr || entry_->released.exchange(true)) return;
    // A copy, since a callback may destroy this Lock.
    if (hold->leave()) return detail::release(std::shared_ptr{entry_->hold});
    if (const auto why = hold->why_lost(); !why.empty()) fail_lost(name(), why);
}

}  // namespace caslock
