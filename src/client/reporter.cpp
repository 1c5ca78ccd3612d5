#include "client/reporter.hpp"

#include "base/clock.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"

#include <deque>
#include <variant>

namespace caslock::detail {

struct Line {
    LogLevel level;
    std::string message;
};

namespace {

constexpr std::size_t max_backlog = 65536;

Line describe(const Event& event) {
    const auto line = [&](LogLevel level, std::string_view format) {
        return Line{level, fmt::format(fmt::runtime(format), quote(event.name), event.token,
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
        case EventKind::retried:
            break;
    }
    return line(LogLevel::warning,
                event.name.empty() ? "trying again in {2}: {3}" : "trying {0} again in {2}: {3}");
}

}  // namespace

// The thread shares this, since a callback may destroy its own Client.
struct Reporter::Mailbox : std::enable_shared_from_this<Mailbox> {
    using Item = std::variant<Event, Line>;

    void post(Item item) {
        const std::scoped_lock lock{mutex};
        if (closed || backlog.size() >= max_backlog) return;
        backlog.push_back(std::move(item));
        ignoring_errors([&] {
            if (thread.joinable()) return;
            thread = start_thread([self = shared_from_this()] { self->run(); });
        });
        changed.notify_one();
    }

    void run() {
        std::unique_lock lock{mutex};
        while (true) {
            changed.wait(lock, [&] { return closed || !backlog.empty(); });
            if (backlog.empty()) return;
            const auto item = std::move(backlog.front());
            backlog.pop_front();
            lock.unlock();
            deliver(item);
            lock.lock();
        }
    }

    void deliver(const Item& item) const {
        const auto* event = std::get_if<Event>(&item);
        if (event != nullptr && observer) ignoring_errors([&] { observer(*event); });
        if (!logger) return;
        ignoring_errors([&] {
            const auto line = event != nullptr ? describe(*event) : std::get<Line>(item);
            logger(line.level, line.message);
        });
    }

    Logger logger;
    Observer observer;
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Item> backlog;
    bool closed = false;
    std::thread thread;
};

Reporter::Reporter(Logger logger, Observer observer) {
    if (!logger && !observer) return;
    mailbox_ = std::make_shared<Mailbox>();
    mailbox_->logger = std::move(logger);
    mailbox_->observer = std::move(observer);
}

void Reporter::event(EventKind kind, std::string_view name, Token token, Duration duration,
                     std::string_view detail) {
    if (!mailbox_) return;
    mailbox_->post(Event{kind, std::string{name}, token, duration, std::string{detail}});
}

void Reporter::log(LogLevel level, std::string message) {
    if (mailbox_ && mailbox_->logger) mailbox_->post(Line{level, std::move(message)});
}

void Reporter::close() {
    if (!mailbox_) return;
    std::unique_lock lock{mailbox_->mutex};
    mailbox_->closed = true;
    auto thread = std::move(mailbox_->thread);
    lock.unlock();
    mailbox_->changed.notify_one();
    if (thread.get_id() == std::this_thread::get_id()) thread.detach();
    if (thread.joinable()) thread.join();
}

}  // namespace caslock::detail
