// Client and Session: owners, re-entry, and sets of names.
#include "base/text.hpp"
#include "client/acquisition.hpp"
#include "client/checks.hpp"
#include "client/owner.hpp"
#include "client/release.hpp"

#include <numeric>

namespace caslock {
namespace {

using namespace detail;

std::optional<Lock> re_enter(const Owner& owner, std::string_view name, Mode mode) {
    auto hold = owner.find(name);
    if (!hold) return std::nullopt;
    if (const auto why = hold->why_lost(); !why.empty()) fail_lost(name, why);
    if (mode == Mode::exclusive && hold->terms.mode == Mode::shared) {
        fail(ErrorKind::invalid,
             "the lock {} is held shared by this session: release it before asking for exclusive",
             quote(name));
    }
    if (!hold->enter()) return std::nullopt;
    return Access::make_lock(std::move(hold));
}

// With no owner, it makes one up for this acquisition alone.
std::optional<Lock> take(const std::shared_ptr<Core>& core, const std::shared_ptr<Owner>& owner,
                         std::string_view name, const AcquireOptions& options, Instant wait_end) {
    if (owner) {
        if (auto lock = re_enter(*owner, name, options.mode)) return lock;
    }
    auto label = owner ? owner->label() : owner_label(new_owner_id());
    auto granted = acquire(*core, {name, label, options, wait_end, owner && owner->holds_any()});
    if (!granted) return std::nullopt;

    const auto hold = std::make_shared<Hold>(
        core, owner,
        Terms{std::string{name}, std::move(granted->id), std::move(label), options.mode,
              granted->token, options.lease, granted->asked_at,
              after(granted->asked_at, options.max_hold), options.renewal == Renewal::background});
    auto lock = Access::make_lock(hold);
    try {
        if (owner) owner->add(hold);
        core->keeper.keep(hold);
    } catch (...) {
        Access::give_back(lock);
        throw;
    }
    return lock;
}

// Gives back what it still has when it ends.
class Gathering {
public:
    explicit Gathering(std::size_t count) : locks_(count) {}
    Gathering(const Gathering&) = delete;
    ~Gathering() {
        for (auto& lock : locks_) {
            if (lock) Access::give_back(*lock);
        }
    }

    std::optional<Lock>& operator[](std::size_t index) { return locks_[index]; }

    [[nodiscard]] bool all_held() const {
        return std::ranges::all_of(locks_, [](const auto& lock) { return lock->held(); });
    }

    std::vector<Lock> hand_over() {
        std::vector<Lock> locks;
        locks.reserve(locks_.size());
        for (auto& lock : locks_) locks.push_back(std::move(*lock));
        locks_.clear();
        return locks;
    }

private:
    std::vector<std::optional<Lock>> locks_;
};

std::optional<Lock> take_one(const Locker& locker, std::string_view name,
                             const AcquireOptions& options, Duration wait) {
    const auto& core = Access::core(locker);
    check_name(name);
    check(options);
    const Core::Visit visit{*core};
    return take(core, Access::owner(locker), name, options, after(now(), wait));
}

std::optional<std::vector<Lock>> take_all(const Locker& locker,
                                          const std::vector<std::string>& names,
                                          const AcquireOptions& options, Duration wait) {
    const auto& core = Access::core(locker);
    std::ranges::for_each(names, check_name);
    check(options);
    const Core::Visit visit{*core};
    const auto owner = Access::owner(locker) ? Access::owner(locker) : std::make_shared<Owner>();
    const auto wait_end = after(now(), wait);

    std::vector<std::size_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(
        order, {}, [&](std::size_t index) -> auto& { return names[index]; });

    // An early lock may be lost during the wait for a later one.
    for (int rounds_past_the_end = 0; rounds_past_the_end < 2;) {
        Gathering locks{names.size()};
        for (const auto index : order) {
            locks[index] = take(core, owner, names[index], options, wait_end);
            if (!locks[index]) return std::nullopt;
        }
        if (locks.all_held()) return locks.hand_over();
        if (now() >= wait_end) ++rounds_past_the_end;
    }
    fail(ErrorKind::unavailable,
         "the first of {} locks was lost before the last was granted: give a longer lease",
         names.size());
}

Duration no_limit(const AcquireOptions& options) {
    if (options.wait != Duration{} && options.wait != forever) {
        fail(ErrorKind::invalid, "acquire waits without limit: to give a wait, use try_acquire");
    }
    return forever;
}

}  // namespace

Locker::Locker(std::shared_ptr<Core> core, std::shared_ptr<Owner> owner) noexcept
    : core_{std::move(core)}, owner_{std::move(owner)} {}

std::optional<Lock> Locker::try_acquire(std::string_view name, const AcquireOptions& options) {
    return take_one(*this, name, options, options.wait);
}

Lock Locker::acquire(std::string_view name, const AcquireOptions& options) {
    return take_one(*this, name, options, no_limit(options)).value();
}

std::optional<std::vector<Lock>> Locker::try_acquire_all(const std::vector<std::string>& names,
                                                         const AcquireOptions& options) {
    return take_all(*this, names, options, options.wait);
}

std::vector<Lock> Locker::acquire_all(const std::vector<std::string>& names,
                                      const AcquireOptions& options) {
    return take_all(*this, names, options, no_limit(options)).value();
}

OwnerId Session::id() const noexcept {
    const auto& owner = Access::owner(*this);
    return owner ? owner->id() : 0;
}

std::size_t Session::hold_count(std::string_view name) const {
    if (Access::core(*this)->forked()) return 0;
    const auto hold = Access::owner(*this)->find(name);
    return hold ? hold->entries() : 0;
}

Client::Client(std::string_view url, ClientOptions options)
    : Locker{Core::make(url, std::move(options)), nullptr} {}

Client& Client::operator=(Client&& other) noexcept {
    if (this == &other) return *this;
    close();
    Locker::operator=(std::move(other));
    return *this;
}

Client::~Client() { close(); }

Session Client::session() { return {Access::core(*this), std::make_shared<Owner>()}; }

std::string Client::database() const { return Access::core(*this)->table.store().describe(); }

void Client::close() noexcept {
    // A copy, since a callback may destroy this Client.
    if (const auto core = Access::core_if_any(*this)) core->close();
}

}  // namespace caslock
