// Following who holds a lock.
#include "harness/mailbox.hpp"
#include "harness/network.hpp"

namespace caslock::test {
namespace {

using Holders = std::vector<Holder>;
using News = Mailbox<Result<Holders>>;

Holder holder_of(const Lock& lock, Mode mode, std::string note = {}) {
    return {lock.owner(), lock.token(), mode, std::move(note)};
}

class Watching : public LibraryTest {};
CASLOCK_TEST_ON(Watching, all_backends());

TEST_P(Watching, TellsOfEachHolderAndItsNoteOnce) {
    News news;
    const auto watch = client().watch("leader", news.callback());
    EXPECT_EQ(news.take().get(), Holders{});
    EXPECT_FALSE(admin().table().exists);

    for (auto* leading : {&rival(), &client()}) {
        auto lock =
            leading->acquire("leader", {.min_hold = 1ms, .note = std::string{hostile_text}});
        EXPECT_EQ(news.take().get(),
                  Holders{holder_of(lock, Mode::exclusive, std::string{hostile_text})});
        lock.renew();
        lock.release();
        EXPECT_EQ(news.take().get(), Holders{});
    }
}

TEST_P(Watching, ListsReadersAndLeavesOutThoseRevokedOrExpired) {
    const auto first = rival().acquire("data", {.lease = 1h, .mode = Mode::shared});
    const auto second = rival().acquire("data", {.lease = 1h, .mode = Mode::shared});
    News news;
    const auto watch = client().watch("data", news.callback());
    EXPECT_EQ(news.take().get(),
              (Holders{holder_of(first, Mode::shared), holder_of(second, Mode::shared)}));
    admin().revoke("data", {.token = first.token()});
    EXPECT_EQ(news.take().get(), Holders{holder_of(second, Mode::shared)});

    const auto dying = rival().acquire("job", {.lease = 10min, .renewal = Renewal::manual});
    const auto other = client().watch("job", news.callback());
    EXPECT_EQ(news.take().get().size(), 1);
    age("job", 1h);
    EXPECT_EQ(news.take().get(), Holders{});
}

TEST_P(Watching, TellsTheTokenThatAReaderOfItsOwnClientGot) {
    const auto first = rival().acquire("data", {.mode = Mode::shared});
    News news;
    const auto watch = client().watch("data", news.callback());
    news.take();
    const auto second = client().acquire("data", {.mode = Mode::shared});
    EXPECT_EQ(news.take().get().at(1).token, second.token());
}

TEST_P(Watching, GoesOnWhileItsClientWaitsForThatLock) {
    auto leader = rival().acquire("leader");
    Pending candidate{client(), "leader"};
    ASSERT_TRUE(has_waiters("leader", 1));
    News news;
    const auto watch = client().watch("leader", news.callback());
    EXPECT_EQ(news.take().get().at(0).token, leader.token());
    leader.release();
    const auto next = candidate.lock();
    auto holders = news.take().get();
    if (holders.empty()) holders = news.take().get();
    EXPECT_EQ(holders.at(0).token, next.token());
}

TEST_P(Watching, EndsWithItsWatchAlsoFromItsOwnCallback) {
    News ended;
    News going_on;
    std::optional<Watch> watch;
    std::promise<void> assigned;
    watch = client().watch("job", [&](Result<Holders> result) {
        assigned.get_future().wait();
        watch.reset();
        ended.callback()(std::move(result));
    });
    assigned.set_value();
    ended.take();
    const auto other = client().watch("job", going_on.callback());
    going_on.take();

    const auto lock = rival().acquire("job");
    going_on.take();
    client().close();
    EXPECT_EQ(ended.size(), 0);
    EXPECT_ERROR(cancelled, client().watch("job", ended.callback()));
    EXPECT_ERROR(invalid, rival().watch("", ended.callback()));
}

class WatchingFromAfar : public NetworkTest {};
CASLOCK_TEST_ON(WatchingFromAfar, server_backends());

TEST_P(WatchingFromAfar, TellsOfAnOutageOnceAndThenOfTheHoldersAgain) {
    const auto lock = rival().acquire("job");
    auto far = connect_far();
    News news;
    const auto watch = far.watch("job", news.callback());
    const auto holders = news.take().get();
    proxy().refuse();
    proxy().kill_connections();
    EXPECT_ERROR(unavailable, news.take().get());
    // Its failures are the watch's too.
    EXPECT_ERROR(unavailable, far.try_acquire("job", {.wait = a_while}));
    proxy().heal();
    EXPECT_EQ(news.take().get(), holders);
}

}  // namespace
}  // namespace caslock::test
