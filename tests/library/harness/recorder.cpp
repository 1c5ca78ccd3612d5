#include "recorder.hpp"

#include "support/eventually.hpp"

#include <algorithm>
#include <mutex>

namespace caslock::test {

struct Recorder::State {
    std::mutex mutex;
    std::vector<Event> events;
    std::string log;
};

Recorder::Recorder() : state_{std::make_shared<State>()} {}

Observer Recorder::observer() const {
    return [state = state_](const Event& event) {
        const std::scoped_lock guard{state->mutex};
        state->events.push_back(event);
    };
}

Logger Recorder::logger() const {
    return [state = state_](LogLevel, std::string_view message) {
        const std::scoped_lock guard{state->mutex};
        state->log.append(message).push_back('\n');
    };
}

std::vector<Event> Recorder::events() const {
    const std::scoped_lock guard{state_->mutex};
    return state_->events;
}

std::size_t Recorder::count(EventKind kind) const {
    return static_cast<std::size_t>(std::ranges::count(events(), kind, &Event::kind));
}

std::string Recorder::log() const {
    const std::scoped_lock guard{state_->mutex};
    return state_->log;
}

Event Recorder::await(EventKind kind) const {
    if (!eventually([&] { return count(kind) > 0; })) {
        throw std::runtime_error{"no event of kind " + std::to_string(static_cast<int>(kind))};
    }
    const auto all = events();
    return *std::ranges::find(all, kind, &Event::kind);
}

bool Recorder::logs(std::string_view text) const {
    return eventually([&] { return log().find(text) != std::string::npos; });
}

}  // namespace caslock::test
