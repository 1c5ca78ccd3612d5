#include "output/narrator.hpp"

#include "output/console.hpp"

#include <caslock/text.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

namespace caslock::cli {
namespace {

void tell(const Event& event) {
    const std::string name = in_quotes(event.name);
    const std::string time = format_duration(event.duration);
    const std::string holder = event.detail.empty() ? "" : ", held by " + event.detail;
    switch (event.kind) {
        case EventKind::waiting:
            return say(fmt::format("waiting for {}{}", name,
                                   holder.empty() ? "" : holder + " for " + time));
        case EventKind::granted:
            return say(fmt::format("got {} after {}, with token {}", name, time, event.token));
        case EventKind::busy:
            return say(fmt::format("{} is busy{}", name, holder));
        case EventKind::released:
            return say(fmt::format("released {} after {}", name, time));
        case EventKind::taken_over:
            return say(fmt::format("{} had expired {} ago{}", name, time, holder));
        case EventKind::broke:
            return say(fmt::format("revoked {}{} for {}", name, holder, time));
        case EventKind::retried:
            return say("trying again: " + event.detail);
        default:
            return;  // Renewals are routine, and `run` reports a loss together with what it does.
    }
}

}  // namespace

Narrator::Narrator(bool verbose) : verbose_{verbose}, on_terminal_{isatty(STDERR_FILENO) == 1} {}

void Narrator::hear(const Event& event) {
    bool repeated = false;
    {
        const std::scoped_lock guard{mutex_};
        if (event.kind == EventKind::retried) {
            repeated = std::exchange(last_error_, event.detail) == event.detail;
            if (!repeated) untold_wait_ = event;
        } else if (event.kind == EventKind::waiting) {
            untold_wait_ = event;
        } else if (event.kind == EventKind::granted || event.kind == EventKind::renewed) {
            untold_wait_.reset();
            last_error_.clear();
        }
    }
    // Taking another's lock away is never done in silence.
    if ((verbose_ && !repeated) || event.kind == EventKind::broke ||
        (on_terminal_ && event.kind == EventKind::busy)) {
        tell(event);
    }
}

void Narrator::tell_of_wait() {
    if (verbose_ || !on_terminal_) return;
    std::unique_lock guard{mutex_};
    const auto event = std::exchange(untold_wait_, std::nullopt);
    guard.unlock();
    if (event) tell(*event);
}

std::string Narrator::last_error() const {
    const std::scoped_lock guard{mutex_};
    return last_error_;
}

}  // namespace caslock::cli
