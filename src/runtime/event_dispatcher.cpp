#include "runtime/event_dispatcher.hpp"

#include "base/text.hpp"
#include "base/thread.hpp"

namespace caslock::runtime {
namespace {

constexpr std::size_t max_event_backlog = 65'536;

struct LogLine {
    LogLevel level;
    std::string message;
};

LogLine describe(const Event& event) {
    const auto line = [&](LogLevel level, std::string_view format) {
        return LogLine{level,
                       fmt::format(fmt::runtime(format), detail::quote(event.name), event.token,
                                   format_duration(event.duration), printable(event.detail))};
    };
    switch (event.kind) {
        case EventKind::waiting:
            return line(LogLevel::info, "waiting for {0} behind {3}");
        case EventKind::granted:
            return line(LogLevel::info, "acquired {0} with token {1} after {2}");
        case EventKind::busy:
            return line(LogLevel::info, "{0} is busy with {3}; gave up after {2}");
        case EventKind::renewed:
            return line(LogLevel::debug, "renewed {0} in {2}");
        case EventKind::released:
            return line(LogLevel::info, "released {0} after {2}");
        case EventKind::lost:
            return line(LogLevel::warning, "lost {0} after {2}: {3}");
        case EventKind::taken_over:
            return line(LogLevel::warning, "took {0} over from {3}, whose lease ran out {2} ago");
        case EventKind::broke:
            return line(LogLevel::warning, "revoked {0}, which {3} had held for {2}");
        case EventKind::reclaimed:
            return line(LogLevel::warning, "reclaimed {0} from {3}, which has died");
        case EventKind::retried:
            break;
    }
    return line(LogLevel::warning,
                event.name.empty() ? "trying again in {2}: {3}" : "trying {0} again in {2}: {3}");
}

}  // namespace

EventDispatcher::EventDispatcher(Logger logger, Observer observer) : queue_{max_event_backlog} {
    if (!logger && !observer) return;
    listeners_ = std::make_shared<Listeners>(Listeners{std::move(logger), std::move(observer)});
}

void EventDispatcher::dispatch(Event event) {
    if (!listeners_) return;
    queue_.post([listeners = listeners_, told = std::move(event)] {
        if (listeners->observer) detail::ignoring_errors([&] { listeners->observer(told); });
        if (!listeners->logger) return;
        const auto line = describe(told);
        listeners->logger(line.level, line.message);
    });
}

void EventDispatcher::log(LogLevel level, std::string message) {
    if (!listeners_ || !listeners_->logger) return;
    queue_.post([listeners = listeners_, level, line = std::move(message)] {
        listeners->logger(level, line);
    });
}

}  // namespace caslock::runtime
