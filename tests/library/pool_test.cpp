// The pool, and what passes over the wire.
#include "harness/network.hpp"

namespace caslock::test {
namespace {

class ManyLocks : public LibraryTest {};
CASLOCK_TEST_ON(ManyLocks, all_backends());

TEST_P(ManyLocks, AThousandAreKeptOnTwoConnections) {
    std::optional<Proxy> proxy;
    if (backend().is_server()) proxy.emplace(url());
    auto small = connect_to(proxy ? proxy->url() : url(), {.connections = 2});
    // Long enough that nothing depends on the server's speed. It is renewed every 10 s all the
    // same.
    constexpr auto lease = 1h;
    std::vector<std::vector<Lock>> locks(20);
    in_parallel(locks.size(), [&](std::size_t thread) {
        for (std::size_t index = 0; index < 50; ++index) {
            locks[thread].push_back(
                small.try_acquire(std::to_string(thread * 50 + index), {.lease = lease}).value());
        }
    });

    const auto renewed_deadline = LeaseClock::now() + lease;
    for (const auto& share : locks) {
        for (const auto& lock : share) {
            ASSERT_TRUE(eventually([&] { return lock.deadline() > renewed_deadline; }))
                << lock.why_lost();
        }
    }
    EXPECT_EQ(listed().size(), 1000);
    small.close();
    EXPECT_TRUE(listed().empty());
    EXPECT_LE(proxy ? proxy->connections_peak() : 0, 2);
}

TEST_P(ManyLocks, AskedForTogetherEachGetTheirOwnAnswer) {
    enum Before : std::size_t { unused, released, held, expired, kinds };
    const auto name = [](std::size_t index) {
        return std::string{hostile_text} + std::to_string(index);
    };
    constexpr std::size_t count = 32;
    std::vector<Lock> blockers;
    for (std::size_t index = 0; index < count; ++index) {
        if (index % kinds == unused) continue;
        const auto lease = index % kinds == expired ? 10min : 3h;
        blockers.push_back(
            rival().acquire(name(index), {.lease = lease, .renewal = Renewal::manual}));
        if (index % kinds == released) blockers.pop_back();
    }
    sql().execute("UPDATE " + table() +
                  " SET expires_at = expires_at - 3600000000 WHERE state = 'held'");

    auto small = connect({.connections = 2});
    in_parallel(count, [&](std::size_t index) {
        for (int round = 0; round < 3; ++round) {
            auto lock = small.try_acquire(name(index), {.note = name(count - index)});
            ASSERT_EQ(lock.has_value(), index % kinds != held) << index;
            if (!lock) continue;
            const auto hold = only_hold(name(index));
            EXPECT_EQ(hold.token, lock->token());
            EXPECT_EQ(hold.owner, lock->owner());
            EXPECT_EQ(hold.note, name(count - index));
            lock->release();
        }
    });
    EXPECT_EQ(listed().size(), count / kinds);
}

class Wire : public NetworkTest {
protected:
    std::size_t round_trips(const std::function<void()>& work) {
        const auto before = proxy().round_trips();
        work();
        return proxy().round_trips() - before;
    }
};
CASLOCK_TEST_ON(Wire, server_backends());

TEST_P(Wire, OneRoundTripAcquiresRenewsOrReleasesAndNoneReenters) {
    auto far = connect_far();
    auto session = far.session();
    const AcquireOptions options{.lease = 1h, .renewal = Renewal::manual};
    // A connection prepares a statement at its second use.
    for (int round = 0; round < 2; ++round) {
        const auto lock = session.acquire("job", options);
        lock.renew();
        // After a shorter hold, the next would take no wake-up lock.
        std::this_thread::sleep_for(2ms);
    }

    std::optional<Lock> lock;
    // The plain dialect has to read the token.
    EXPECT_EQ(round_trips([&] { lock = session.acquire("job", options); }),
              backend().plain ? 2 : 1);
    EXPECT_EQ(round_trips([&] { session.acquire("job").release(); }), 0);
    EXPECT_EQ(round_trips([&] { EXPECT_TRUE(lock.value().held()); }), 0);
    EXPECT_EQ(round_trips([&] { lock.value().renew(); }), 1);
    EXPECT_EQ(round_trips([&] { lock.value().release(); }), 1);
}

class ColdWire : public Wire {};
CASLOCK_TEST_ON(ColdWire, backends({"postgresql", "pgbouncer", "mariadb"}));

// As `caslock run` does. The login varies with the server's methods, so it is not counted.
TEST_P(ColdWire, ANewClientLocksAndReleasesInFewRoundTrips) {
    client().acquire("job").release();
    std::atomic<std::size_t> login = 0;
    proxy().on_request(backend().engine == Engine::mysql ? "SET " : "pg_settings",
                       [&] { login = proxy().round_trips() - 1; });
    Client cold{proxy().url(), {.table = table()}};
    cold.acquire("job").release();
    EXPECT_EQ(proxy().round_trips() - login, backend().engine == Engine::mysql ? 5U : 4U);
}

TEST_P(Wire, ALongWaitSettlesToAFewStatementsASecond) {
    auto holder = client().acquire("job", {.lease = 2h});
    age("job", 1h);
    auto far = connect_far();
    Pending waiter{far, "job"};
    ASSERT_TRUE(has_waiters("job", 1));
    EXPECT_FALSE(waiter.ends_within(1s));

    const auto start = LeaseClock::now();
    const auto trips = round_trips([&] { EXPECT_FALSE(waiter.ends_within(2s)); });
    EXPECT_LE(trips, 6 * (since(start) / 1s + 1));

    // No notification tells of this.
    edit_row("job", "state = 'free', expires_at = 0");
    EXPECT_TRUE(waiter.result());
}

TEST_P(Wire, ConnectionsOpenOnFirstUseAndCloseWithTheClient) {
    auto far = connect_to(proxy().url());
    EXPECT_TRUE(contains(far.database(), "127.0.0.1"));
    EXPECT_EQ(proxy().connections_made(), 0);
    for (int round = 0; round < 5; ++round) far.acquire("job").release();
    EXPECT_EQ(proxy().connections_made(), 1);
    far.close();
    EXPECT_TRUE(eventually([&] { return proxy().connections_open() == 0; }));
}

TEST_P(Wire, ALockIsTakenOnOneConnectionAndReleasedOnAnother) {
    auto far = connect_far();
    auto lock = far.acquire("job");
    proxy().kill_connections();
    EXPECT_FALSE(is_free("job"));
    lock.release();
    EXPECT_EQ(proxy().connections_made(), 2);
    EXPECT_TRUE(is_free("job"));
}

class Batches : public Wire {};
CASLOCK_TEST_ON(Batches, complete_backends(server_backends()));

TEST_P(Batches, LetManyThreadsShareStatements) {
    constexpr std::size_t threads = 40;
    auto far = connect_far({.connections = 2});
    const auto work = [&] {
        in_parallel(threads,
                    [&](std::size_t thread) { far.acquire(std::to_string(thread)).release(); });
    };
    work();
    proxy().delay(Flow::replies, 100ms);
    EXPECT_LT(round_trips(work), threads);
}

}  // namespace
}  // namespace caslock::test
