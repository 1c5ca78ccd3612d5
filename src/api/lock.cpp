#include "api/access.hpp"
#include "base/text.hpp"

#include <deque>
#include <map>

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
using OnReleased = std::function<void(std::optional<Error>)>;

const std::string nothing;

// Null if the Lock was moved from, or inherited through fork.
template <class Entry>
engine::Hold* usable(const std::unique_ptr<Entry>& entry) {
    return entry && !entry->ownership->core->forked() ? entry->ownership->hold.get() : nullptr;
}

// Its callbacks run here, unless another thread has come first.
void throw_if_lost(engine::Hold& hold) {
    const auto why = hold.why_lost(now());
    if (why.empty()) return;
    hold.loss_signal().request_stop();
    throw lost_error(hold.grant.name, why);
}

// Its lease stands, or the engine would forget the hold before close() has released it.
void lose_to_closing(engine::Hold& hold) {
    hold.lose("its Client was closed", engine::Hold::Lease::stands, now());
}

// A loss matters more than the failure that caused it.
template <class Ask>
void await_unless_lost(const Ownership& ownership, const Ask& ask) {
    try {
        ownership.core->await(ownership.name(), ask);
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::cancelled) lose_to_closing(*ownership.hold);
        throw_if_lost(*ownership.hold);
        throw;
    }
    throw_if_lost(*ownership.hold);
}

std::optional<Error> release_error(engine::Hold& hold, const std::optional<Failure>& failure) {
    if (const auto why = hold.why_lost(now()); !why.empty())
        return lost_error(hold.grant.name, why);
    return failure ? std::optional{failure->to_error()} : std::nullopt;
}

// `done` is called on any thread, and must not block. Call this under a CallGuard. The caller's
// thread may work for it until `may_block_until`.
void start_release(Core& core, const HoldPtr& hold, OnReleased done, Instant may_block_until = {}) {
    auto on_done = [&core, hold, done = std::move(done)](const std::optional<Failure>& failure) {
        core.runtime.loss_callbacks().request_stop(hold->loss_signal());
        done(release_error(*hold, failure));
    };
    core.runtime.drive(
        hold->grant.name,
        [&](Engine& engine, Instant at) { engine.release(hold, std::move(on_done), at); },
        may_block_until);
}

// A loss has been reported already.
void log_failed_release(Core& core, std::string_view name, const std::optional<Error>& error) {
    if (!error || error->kind() == ErrorKind::lost) return;
    core.warn(fmt::format("{} is not yet released, and may be left to its lease: {}", quote(name),
                          error->what()));
}

// Waiting for a moment lets the next line of a program count on the release. While one is overdue
// the database is frozen or far, and each of many locks would cost that moment.
void release_and_wait_briefly(Core& core, const HoldPtr& hold) {
    struct Wait {
        runtime::Completion<bool> released;
        std::atomic<bool> over = false;  // For whichever side comes second.
    };
    const auto wait = std::make_shared<Wait>();
    const bool waits = core.overdue_releases <= 0;
    const auto end = now() + engine::letting_go_time(core.options.timeout);
    const auto done = [&core, hold, wait](const std::optional<Error>& error) {
        log_failed_release(core, hold->grant.name, error);
        if (wait->over.exchange(true)) --core.overdue_releases;
        wait->released.set(true);
    };
    {
        const Core::CallGuard guard{core};
        // To cut a statement short would cost a connection to a server.
        start_release(core, hold, done,
                      waits && !core.runtime.store().is_server() ? end : Instant{});
    }
    if (!waits) return;
    wait->released.wait_for(end - now());
    if (!wait->over.exchange(true)) ++core.overdue_releases;
    hold->loss_signal().request_stop();
}

// They reach the engine in one event, so that they share a statement. Returns the first failure.
std::optional<Failure> release_together(Core& core, const std::vector<HoldPtr>& holds) try {
    const Core::CallGuard guard{core};
    std::deque<runtime::Completion<std::optional<Failure>>> answers(holds.size());
    core.runtime.post([&](Engine& engine, Instant at) {
        auto next = answers.begin();
        for (const auto& hold : holds) {
            engine.release(
                hold, [&answer = *next++](auto result) { answer.set(std::move(result)); }, at);
        }
    });
    std::optional<Failure> first;
    for (auto& answer : answers) {
        if (auto failure = answer.get(); !first) first = std::move(failure);
    }
    return first;
} catch (const Error& closed) {
    for (const auto& hold : holds) lose_to_closing(*hold);
    return Failure{closed.kind(), closed.what()};
}

}  // namespace

Error detail::lost_error(std::string_view name, std::string_view why) {
    return {ErrorKind::lost, fmt::format("the lock {} was lost: {}", quote(name), why)};
}

std::shared_ptr<Ownership> Access::unreleased(const Lock& lock) {
    return usable(lock.entry_) == nullptr || lock.entry_->released ? nullptr
                                                                   : lock.entry_->ownership;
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

Lock::Lock(Lock&& other) noexcept = default;

Lock& Lock::operator=(Lock&& other) noexcept {
    Lock old{std::move(other)};
    entry_.swap(old.entry_);
    return *this;
}

// If the Client is closing, that releases the lock.
Lock::~Lock() {
    ignoring_errors([&] {
        if (const auto hold = Access::detach(*this)) {
            release_and_wait_briefly(*entry_->ownership->core, hold);
        }
    });
}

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

void Lock::renew() const {
    const auto ownership = Access::held(*this);
    if (now() > ownership->hold->grant.renew_until) return;
    await_unless_lost(*ownership, [&](Engine& engine, engine::OnDone on_done, Instant at) {
        engine.renew(ownership->hold, std::move(on_done), at);
    });
    Access::held(*this);
}

void Lock::keep_for(Duration duration) const {
    check_range("keep_for's duration", duration, Duration{}, max_duration);
    const auto ownership = Access::held(*this);
    await_unless_lost(*ownership, [&](Engine& engine, engine::OnDone on_done, Instant at) {
        engine.keep_for(ownership->hold, duration, std::move(on_done), at);
    });
    Access::held(*this);
}

void Lock::release() {
    const auto ownership = Access::unreleased(*this);
    if (!ownership) return;
    if (!Access::detach(*this)) return throw_if_lost(*ownership->hold);
    await_unless_lost(*ownership, [&](Engine& engine, engine::OnDone on_done, Instant at) {
        engine.release(ownership->hold, std::move(on_done), at);
    });
}

void release_all(std::span<Lock> locks) {
    std::vector<std::shared_ptr<Ownership>> ownerships;
    std::map<Core*, std::vector<HoldPtr>> holds;
    for (auto& lock : locks) {
        auto ownership = Access::unreleased(lock);
        if (!ownership) continue;
        if (auto hold = Access::detach(lock))
            holds[ownership->core.get()].push_back(std::move(hold));
        ownerships.push_back(std::move(ownership));
    }
    std::optional<Failure> failure;
    for (const auto& [core, its_holds] : holds) {
        if (auto failed = release_together(*core, its_holds); !failure) failure = std::move(failed);
    }
    // Callbacks run here, for each lock that was lost.
    for (const auto& ownership : ownerships) {
        if (!ownership->hold->why_lost(now()).empty())
            ownership->hold->loss_signal().request_stop();
    }
    for (const auto& ownership : ownerships) throw_if_lost(*ownership->hold);
    if (failure) throw failure->to_error();
}

void Lock::release_async(OnReleased done) {
    if (!done && usable(entry_) == nullptr) return;
    if (!entry_) fail(ErrorKind::invalid, "this Lock was moved from");
    const auto ownership = entry_->ownership;
    auto& core = *ownership->core;
    std::optional<Core::CallGuard> guard;
    try {
        guard.emplace(core);
    } catch (const Error& error) {
        // No callback can come any more, so it throws what release() would.
        const bool again = entry_->released;
        if (Access::detach(*this)) lose_to_closing(*ownership->hold);
        if (!done) return;
        if (!again && error.kind() == ErrorKind::cancelled) throw_if_lost(*ownership->hold);
        throw;
    }

    OnReleased tell = [&core, name = name()](const std::optional<Error>& error) {
        log_failed_release(core, name, error);
    };
    if (done) {
        core.callbacks.start();
        tell = [&core, callback = std::make_shared<OnReleased>(std::move(done))](
                   std::optional<Error> error) {
            core.call_back(
                [call = std::exchange(*callback, {}), told = std::move(error)] { call(told); });
        };
    }
    const bool again = entry_->released;
    if (const auto hold = Access::detach(*this)) return start_release(core, hold, std::move(tell));
    tell(again ? std::nullopt : release_error(*ownership->hold, std::nullopt));
}

}  // namespace caslock
