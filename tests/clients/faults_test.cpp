// What the clients do on a bad network, one fault at a time.
#include "fixture.hpp"
#include "support/proxy.hpp"

#include <atomic>

namespace caslock::test {

TEST_P(Clients, RepeatACallWhoseReplyIsLost) {
    in_each_language([&](Worker& worker, const std::string& name) {
        std::atomic<int> cuts{0};
        Proxy proxy{url()};
        const auto cut = [&](const std::string& routine) {
            proxy.on_request(routine, [&] {
                proxy.cut_at_reply();
                ++cuts;
            });
        };
        const auto client = worker.open(proxy.url());
        // With a new id, it would wait behind its own grant.
        cut("caslock_acquire");
        const auto lock = worker.acquire(client, name);
        EXPECT_EQ(status(name).holds.at(0).token, worker.token(lock));
        cut("caslock_release");
        EXPECT_EQ(worker.ask("release " + lock), "ok");
        EXPECT_FALSE(is_taken(name));
        EXPECT_EQ(cuts, 2);

        cut("caslock_renew");
        const auto renewed = worker.acquire(client, name, 8s);
        const auto first_end = status(name).holds.at(0).expires_at;
        EXPECT_TRUE(
            eventually([&] { return status(name).holds.at(0).expires_at > first_end + 1500ms; }));
        EXPECT_EQ(worker.ask("release " + renewed), "ok");
        EXPECT_EQ(cuts, 3);
    });
}

TEST_P(Clients, UndoAGrantThatArrivesAfterItsCancel) {
    in_each_language([&](Worker& worker, const std::string& name) {
        std::atomic<bool> sent{false};
        Proxy proxy{url()};
        proxy.on_request("caslock_acquire", [&] {
            proxy.freeze();
            sent = true;
        });
        const auto lock = worker.request(worker.open(proxy.url()), name, no_limit);
        ASSERT_TRUE(eventually([&] { return sent.load(); }));
        worker.ask("cancel " + lock);
        EXPECT_EQ(worker.outcome(lock), "error cancelled");

        std::atomic<bool> was_granted{false};
        proxy.on_request("caslock_release", [&] { was_granted = is_taken(name); });
        proxy.heal();
        EXPECT_TRUE(eventually([&] { return was_granted && !is_taken(name); }));
        proxy.on_request("", {});
    });
}

TEST_P(Clients, LetNoReleaseOvertakeAMinimumHold) {
    in_each_language([&](Worker& worker, const std::string& name) {
        Proxy proxy{url()};
        const auto lock = worker.acquire(worker.open(proxy.url(), 1s), name);
        proxy.refuse();
        proxy.kill_connections();
        EXPECT_EQ(worker.ask("keep " + lock + " 300000"), "error unavailable");
        // Its first retries come sooner than the next one of the minimum hold.
        const auto release = worker.send("release " + lock);
        proxy.heal();
        std::ignore = worker.answer(release);
        EXPECT_TRUE(
            eventually([&] { return status(name).holds.at(0).state == HoldState::min_hold; }));
    });
}

TEST_P(Clients, ReportALossInTimeThoughARenewalHangs) {
    in_each_language([&](Worker& worker, const std::string& name) {
        Proxy proxy{url()};
        const auto client = worker.open(proxy.url());
        // One is only listened to, since a question might be what sets off the signal.
        const auto heard = worker.acquire(client, name + "-heard", 4s);
        const auto asked = worker.acquire(client, name, 4s);
        proxy.freeze();
        const auto next = library().acquire_all({name, name + "-heard"});
        EXPECT_EQ(worker.ask("held " + asked), "false");
        EXPECT_TRUE(eventually([&] { return worker.told_of_loss(heard); }, 1s));

        proxy.heal();
        EXPECT_EQ(worker.ask("held " + heard), "false");
        EXPECT_EQ(worker.ask("release " + heard), "error lost");
        EXPECT_EQ(worker.ask("release " + asked), "error lost");
        EXPECT_EQ(status(name).holds.at(0).token, next.front().token());
        EXPECT_TRUE(is_taken(name));
    });
}

TEST_P(Clients, EndEveryCallAgainstAFrozenServer) {
    in_each_language([&](Worker& worker, const std::string& name) {
        Proxy proxy{url()};
        const auto client = worker.open(proxy.url(), 2s);
        const auto released = worker.acquire(client, name);
        const auto fenced = worker.acquire(client, name + "-fenced");
        std::atomic<bool> frozen{false};
        proxy.on_request("caslock_fence", [&] {
            proxy.freeze();
            frozen = true;
        });
        const auto write = worker.send("write " + fenced + " SELECT 1");
        ASSERT_TRUE(eventually([&] { return frozen.load(); }));

        const auto start = LeaseClock::now();
        for (const auto& call :
             {write, worker.send("release " + released), worker.send("keep " + fenced + " 1000"),
              worker.request(client, name + "-tried"), worker.request(client, name, 500ms)}) {
            EXPECT_EQ(worker.outcome(call), "error unavailable");
        }
        EXPECT_LT(LeaseClock::now() - start, 10s);

        // The release that was sent never arrives, so only a later one can free the lock.
        proxy.refuse();
        proxy.kill_connections();
        EXPECT_TRUE(is_taken(name));
        proxy.heal();
        EXPECT_TRUE(eventually([&] { return !is_taken(name); }));
    });
}

}  // namespace caslock::test
