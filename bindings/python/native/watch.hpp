#pragma once

#include "gil.hpp"
#include "mailbox.hpp"

#include <caslock/caslock.hpp>

#include <deque>

namespace caslock::python {

/// Keeps what a Watch is told, until Python takes it.
class WatchHandle {
public:
    using Holders = std::vector<Holder>;

    /// Posts `ticket` when there is news, and not again until next() has found no more.
    void start(Client& client, const std::string& name, Mailbox& mailbox, Ticket ticket) {
        watch_ = client.watch(name, [news = news_.get(), &mailbox, ticket](Result<Holders> result) {
            const std::scoped_lock lock{news->mutex};
            news->results.push_back(std::move(result));
            if (!std::exchange(news->announced, true)) mailbox.post(ticket);
        });
    }

    /// Returns the oldest news, or throws it.
    std::optional<Holders> next() {
        auto& news = *news_.get();
        const std::scoped_lock lock{news.mutex};
        news.announced = !news.results.empty();
        if (!news.announced) return std::nullopt;
        auto result = std::move(news.results.front());
        news.results.pop_front();
        return result.get();
    }

    void close() { watch_ = {}; }

private:
    struct News {
        std::mutex mutex;
        std::deque<Result<Holders>> results;
        bool announced = false;
    };

    ProcessLocal<News> news_{std::make_shared<News>()};
    Watch watch_;
};

}  // namespace caslock::python
