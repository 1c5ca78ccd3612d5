#include "api/access.hpp"
#include "base/text.hpp"

namespace caslock {

using namespace detail;

struct Watch::State {
    std::shared_ptr<Core> core;
    std::string name;
    Callback<std::vector<Holder>> callback;
    std::uint64_t id = 0;
    std::recursive_mutex calling{};  // The callback may destroy its own Watch.
    bool ended = false;
};

Watch Client::watch(std::string_view name, Callback<std::vector<Holder>> callback) {
    const auto& core = Access::core(*this);
    check_name(name);
    if (!callback)
        fail(ErrorKind::invalid, "the callback is empty: give one that takes the result");
    const Core::CallGuard guard{*core};
    core->runtime.start();
    core->callbacks.start();

    const std::shared_ptr<Watch::State> state{
        new Watch::State{core, std::string{name}, std::move(callback)}};
    // The engine must not be the last to hold the user's callback.
    const auto tell = [&shared = *core, weak = std::weak_ptr{state}](
                          const std::vector<Holder>& holders,
                          const std::optional<Failure>& failure) {
        shared.call_back([weak, holders, failure] {
            const auto watch = weak.lock();
            if (!watch) return;
            const std::scoped_lock lock{watch->calling};
            if (watch->ended) return;
            failure ? watch->callback(failure->to_error()) : watch->callback(holders);
        });
    };
    core->runtime.post(
        [&](Engine& engine, Instant at) { state->id = engine.watch(name, tell, at); });
    return Watch{state};
}

Watch::Watch(std::shared_ptr<State> state) noexcept : state_{std::move(state)} {}

Watch::Watch(Watch&& other) noexcept = default;

Watch& Watch::operator=(Watch&& other) noexcept {
    Watch old{std::move(other)};
    state_.swap(old.state_);
    return *this;
}

Watch::~Watch() {
    if (!state_ || state_->core->forked()) return;
    ignoring_errors([&] {
        state_->core->runtime.post(
            [&](Engine& engine, Instant at) { engine.unwatch(state_->name, state_->id, at); });
    });
    const std::scoped_lock lock{state_->calling};
    state_->ended = true;
}

}  // namespace caslock
