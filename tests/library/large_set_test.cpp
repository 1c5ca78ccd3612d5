// Sets that are large enough for their names to be tried together, and release_all().
#include "harness/network.hpp"

#include <fmt/core.h>

namespace caslock::test {
namespace {

Names numbered(std::size_t count, std::string_view prefix = "n") {
    Names names;
    while (names.size() < count)
        names.push_back(fmt::format("{}{:03}", prefix, count - 1 - names.size()));
    return names;
}

class LargeSet : public LibraryTest {};
CASLOCK_TEST_ON(LargeSet, all_backends());

TEST_P(LargeSet, ComesInTheOrderGivenWithRepeatsAndReEntries) {
    auto session = client().session();
    auto before = session.acquire("n004");
    auto names = numbered(9);
    names.insert(names.end(), {"n000", "n007"});
    auto locks = session.acquire_all(names);
    for (std::size_t i = 0; i < names.size(); ++i) EXPECT_EQ(locks.at(i).name(), names[i]);
    EXPECT_EQ(session.hold_count("n004"), 2);
    EXPECT_EQ(session.hold_count("n007"), 2);
    release_all(locks);
    EXPECT_EQ(listed(), Names{"n004"});
    EXPECT_NO_THROW(release_all(locks));
}

TEST_P(LargeSet, HoldsNoLaterNameWhileItWaits) {
    auto in_the_way = rival().acquire("n002");
    Recorder recorder;
    auto own = connect({.observer = recorder.observer()});
    EXPECT_FALSE(own.try_acquire_all(numbered(12), {.min_hold = 1h}));
    EXPECT_TRUE(eventually([&] { return listed() == Names{"n002"}; }));

    auto waited = std::async(std::launch::async, [&] { return own.acquire_all(numbered(12)); });
    EXPECT_TRUE(has_waiters("n002", 1));
    EXPECT_EQ(listed(), (Names{"n000", "n001", "n002"}));
    in_the_way.release();
    EXPECT_EQ(waited.get().size(), 12);
    own.close();
    EXPECT_EQ(recorder.count(EventKind::busy), 1);
}

TEST_P(LargeSet, GoesToOneOfThoseWhoAskAtOnce) {
    admin().init();
    std::array<std::optional<std::vector<Lock>>, 2> won;
    in_parallel(2, [&](std::size_t i) {
        won.at(i) = (i == 0 ? client() : rival()).try_acquire_all(numbered(20));
    });
    EXPECT_NE(won[0].has_value(), won[1].has_value());
}

TEST_P(LargeSet, IsReleasedWholeThoughOneWasLost) {
    auto locks = client().acquire_all(numbered(9));
    locks.push_back(rival().acquire("of another client"));
    admin().revoke("n003", {.now = true});
    EXPECT_ERROR_SAYS(lost, "n003", release_all(locks));
    EXPECT_EQ(listed(), Names{});

    auto closed = connect();
    locks = closed.acquire_all({"a", "b"});
    closed.close();
    EXPECT_ERROR(lost, release_all(locks));
}

class RoundTrips : public NetworkTest {
protected:
    int count_ = 0;
};
CASLOCK_TEST_ON(RoundTrips, complete_backends(server_backends()));

TEST_P(RoundTrips, ASetTakesAFewAndItsReleaseOne) {
    auto far = connect_far();
    const auto counted = [&](const auto& call) {
        const auto before = proxy().round_trips();
        call();
        return proxy().round_trips() - before;
    };
    // The fewest, since each of the connections may prepare each statement at any of its uses.
    std::size_t acquiring = 100;
    std::size_t releasing = 100;
    for (int round = 0; round < 60 && (acquiring > 2 || releasing > 1); ++round) {
        std::vector<Lock> locks;
        acquiring = std::min(acquiring, counted([&] { locks = far.acquire_all(numbered(100)); }));
        releasing = std::min(releasing, counted([&] { release_all(locks); }));
    }
    EXPECT_EQ(acquiring, 2);
    EXPECT_EQ(releasing, 1);
}

TEST_P(RoundTrips, ANewNameAfterAnotherTakesOneAndSoDoesAKnownOne) {
    auto far = connect_far();
    const auto fewest = [&](const auto& name_of) {
        std::size_t least = 100;
        for (int round = 0; round < 6; ++round) {
            far.acquire(fmt::format("first {}", ++count_)).release();
            const auto before = proxy().round_trips();
            auto lock = far.acquire(name_of(round));
            least = std::min(least, proxy().round_trips() - before);
            lock.release();
        }
        return least;
    };
    // MySQL's INSERT would wait for a locked row, so there it never comes first.
    const bool is_mysql = backend().engine == Engine::mysql && backend().server != "mariadb";
    EXPECT_EQ(fewest([](int round) { return fmt::format("new {}", round); }), is_mysql ? 3 : 1);
    EXPECT_EQ(fewest([](int round) { return fmt::format("new {}", round); }), 1);
}

class WrongGuess : public LibraryTest {};
CASLOCK_TEST_ON(WrongGuess, all_backends());

TEST_P(WrongGuess, ANameThatIsTakenForNewKeepsItsHolderAndItsTokens) {
    auto held = rival().acquire("held");
    const auto high =
        rival().acquire("free", {.token_above = held.token() + 1'000'000'000}).token();
    client().acquire("new 1").release();
    EXPECT_FALSE(client().try_acquire("held"));
    client().acquire("new 2").release();
    EXPECT_GT(client().acquire("free").token(), high);
    EXPECT_NO_THROW(held.release());
}

}  // namespace
}  // namespace caslock::test
