// What a Lock knows without asking the database.
#include "api/access.hpp"
#include "base/text.hpp"

namespace caslock {

using namespace detail;

// One of the entries that an Ownership counts.
struct Lock::Entry {
    explicit Entry(std::shared_ptr<Ownership> entered) : ownership{std::move(entered)} {}

    const std::shared_ptr<Ownership> ownership;
    std::atomic<bool> released = false;
};

namespace {

using engine::HoldPtr;

const std::string nothing;

// Null if the Lock was moved from, or inherited through fork.
template <class Entry>
engine::Hold* usable(const std::unique_ptr<Entry>& entry) {
    return entry && !entry->ownership->core->forked() ? entry->ownership->hold.get() : nullptr;
}

}  // namespace

Error detail::lost_error(std::string_view name, std::string_view why) {
    return {ErrorKind::lost, fmt::format("the lock {} was lost: {}", quote(name), why)};
}

void detail::throw_if_lost(engine::Hold& hold) {
    const auto why = hold.why_lost(now());
    if (why.empty()) return;
    hold.loss_signal().request_stop();
    throw lost_error(hold.grant.name, why);
}

std::shared_ptr<Ownership> Access::unreleased(const Lock& lock) {
    return usable(lock.entry_) == nullptr || lock.entry_->released ? nullptr
                                                                   : lock.entry_->ownership;
}

std::shared_ptr<Ownership> Access::ownership(const Lock& lock) {
    return lock.entry_ ? lock.entry_->ownership : nullptr;
}

bool Access::released(const Lock& lock) { return !lock.entry_ || lock.entry_->released; }

// The work that a child did since the fork was not under the lock.
std::optional<Error> Access::disown(Lock& lock) {
    if (!lock.entry_ || usable(lock.entry_) != nullptr || lock.entry_->released.exchange(true)) {
        return std::nullopt;
    }
    return lost_error(lock.name(), lock.why_lost());
}

std::shared_ptr<Ownership> Access::held(const Lock& lock) {
    if (lock.held()) return lock.entry_->ownership;
    if (usable(lock.entry_) != nullptr) throw_if_lost(*HoldPtr{lock.entry_->ownership->hold});
    if (const auto why = lock.why_lost(); !why.empty()) throw lost_error(lock.name(), why);
    fail(ErrorKind::lost, "the lock {} is not held any more", quote(lock.name()));
}

HoldPtr Access::detach(Lock& lock) {
    if (usable(lock.entry_) == nullptr || lock.entry_->released.exchange(true)) return nullptr;
    auto& ownership = *lock.entry_->ownership;
    if (!ownership.leave()) return nullptr;
    if (ownership.session) ownership.session->remove(ownership);
    return ownership.hold;
}

Lock::Lock(std::shared_ptr<Ownership> ownership)
    : entry_{std::make_unique<Entry>(std::move(ownership))} {}

Lock::Lock() noexcept = default;

Lock::Lock(Lock&& other) noexcept = default;

Lock& Lock::operator=(Lock&& other) noexcept {
    Lock old{std::move(other)};
    entry_.swap(old.entry_);
    return *this;
}

Lock::~Lock() { release_and_wait_briefly(*this); }

const std::string& Lock::name() const noexcept {
    return entry_ ? entry_->ownership->name() : nothing;
}

const std::string& Lock::owner() const noexcept {
    return entry_ ? entry_->ownership->hold->grant.owner : nothing;
}

Token Lock::token() const noexcept { return entry_ ? entry_->ownership->hold->grant.token : 0; }

bool Lock::held() const noexcept {
    auto* hold = usable(entry_);
    return hold != nullptr && !entry_->released && hold->held(now());
}

std::stop_token Lock::lost() const {
    if (auto* hold = usable(entry_)) {
        entry_->ownership->core->runtime.loss_callbacks().start();
        return hold->lost_token(now());
    }
    std::stop_source stopped;
    stopped.request_stop();
    return stopped.get_token();
}

std::string Lock::why_lost() const {
    if (auto* hold = usable(entry_)) return hold->why_lost(now());
    return entry_ ? "it belongs to the process that this one was forked from" : "";
}

LeaseClock::time_point Lock::deadline() const noexcept {
    const auto* hold = usable(entry_);
    return hold != nullptr ? hold->deadline() : LeaseClock::time_point{};
}

}  // namespace caslock
