// What the clients do on a sound network.
#include "fixture.hpp"
#include "support/proxy.hpp"
#include "support/url.hpp"

#include <fmt/format.h>

#include <future>

namespace caslock::test {

TEST_P(Clients, ExcludeTheLibraryAndTheCommand) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto client = worker.open(url());
        const auto lock = worker.request(client, name);
        const auto token = worker.token(lock);
        const auto hold = status(name).holds.at(0);
        EXPECT_EQ(hold.token, token);
        EXPECT_TRUE(
            hold.owner.ends_with(fmt::format(":{}:{}", worker.process().pid(), hold.owner_id)))
            << hold.owner;
        EXPECT_EQ(worker.ask("held " + lock), "true");
        EXPECT_EQ(worker.outcome(worker.request(client, name)), "busy");
        EXPECT_FALSE(library().try_acquire(name));
        EXPECT_EQ(run({built_path("bin/caslock"), "run", "--db", url(), "-n", name, "true"}).status,
                  1);
        EXPECT_EQ(worker.ask("release " + lock), "ok");
        EXPECT_EQ(worker.ask("held " + lock), "false");

        const auto next = library().try_acquire(name).value();
        EXPECT_GT(next.token(), token);
        EXPECT_EQ(worker.ask("release " + lock), "ok");
        EXPECT_EQ(worker.outcome(worker.request(client, name)), "busy");
        EXPECT_FALSE(worker.told_of_loss(lock));
    });
}

TEST_P(Clients, MeanTheSameByEachName) {
    in_each_language([&](Worker& worker, const std::string& prefix) {
        const auto client = worker.open(url());
        for (const auto& name : {prefix + " '\\\"; ? $1 :x %s é😀", prefix + ' ', prefix,
                                 prefix + std::string(max_name_bytes - prefix.size(), 'x')}) {
            const auto lock = worker.request(client, name);
            const auto token = worker.token(lock);
            EXPECT_EQ(status(name).holds.at(0).token, token) << name;
            EXPECT_EQ(worker.ask("write " + lock + " SELECT 1"), "ok");
            EXPECT_EQ(worker.ask("release " + lock), "ok");
        }
        for (const auto& name :
             {std::string{}, std::string{"a\0b", 3}, std::string(max_name_bytes + 1, 'x')}) {
            EXPECT_EQ(worker.outcome(worker.request(client, name)), "error invalid");
        }
    });
}

TEST_P(Clients, TakeTheLibrarysLeases) {
    const auto longest = std::chrono::duration_cast<milliseconds>(max_duration);
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto client = worker.open(url());
        for (const auto lease : {999ms, longest + 1ms}) {
            EXPECT_EQ(worker.outcome(worker.request(client, name, 0ms, lease)), "error invalid");
        }
        EXPECT_EQ(worker.ask("release " + worker.acquire(client, name, longest)), "ok");
        worker.ask("release " + worker.acquire(client, name, 1s));
    });
}

TEST_P(Clients, GiveEachWaiterItsOwnOwnerAndTheTagOfItsClient) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto holder = library().acquire(name);
        const auto client = worker.open(url());
        worker.request(client, name, no_limit);
        worker.request(client, name, no_limit);
        ASSERT_TRUE(gets_waiters(name, 2));
        const auto waiters = status(name).waiters;
        EXPECT_NE(waiters.at(0).owner, waiters.at(1).owner);
        const auto claims =
            Sql{url()}.text("SELECT claims FROM caslock_locks WHERE name = '" + name + "'");
        const auto first_tag = claims.substr(1, std::string_view{R"({"i":"~12345)"}.size());
        EXPECT_NE(claims.find(first_tag, 2), claims.npos) << claims;
    });
}

TEST_P(Clients, DoNotWaitForADamagedRow) {
    in_each_language([&](Worker& worker, const std::string& name) {
        library().acquire(name).release();
        Sql{url()}.execute("UPDATE caslock_locks SET claims = 'junk' WHERE name = '" + name + "'");
        const auto client = worker.open(url());
        worker.acquire(client, name + " sound");
        EXPECT_EQ(worker.outcome(worker.request(client, name, no_limit)), "error table");
    });
}

TEST_P(Clients, AreServedInArrivalOrder) {
    const auto name = unique_name("order");
    auto first = library().acquire(name);
    std::size_t queued = 0;
    std::vector<std::pair<Worker*, Tag>> requests;
    const auto queue_workers = [&] {
        for (auto& worker : workers()) {
            requests.emplace_back(&worker, worker.request(worker.open(url()), name, no_limit));
            EXPECT_TRUE(gets_waiters(name, ++queued));
        }
    };
    queue_workers();
    const Process command{
        {built_path("bin/caslock"), "run", "--db", url(), name, "printenv", "CASLOCK_TOKEN"}};
    EXPECT_TRUE(gets_waiters(name, ++queued));
    auto cpp = std::async(std::launch::async, [&] {
        return library().try_acquire(name, {.wait = patience}).value().token();
    });
    EXPECT_TRUE(gets_waiters(name, ++queued));
    queue_workers();

    first.release();
    std::vector<Token> tokens;
    for (const auto& [worker, lock] : requests) {
        if (tokens.size() == workers().size()) {
            ASSERT_EQ(command.wait(), 0);
            tokens.insert(tokens.end(), {std::stoll(command.out()), cpp.get()});
        }
        tokens.push_back(worker->token(lock));
        EXPECT_EQ(worker->ask("release " + lock), "ok");
    }
    EXPECT_TRUE(std::ranges::is_sorted(tokens)) << testing::PrintToString(tokens);
}

TEST_P(Clients, ServeMoreWaitersThanTheyHaveConnections) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto client = worker.open(url());
        std::vector locks{worker.acquire(client, name)};
        while (locks.size() < 8) {
            locks.push_back(worker.request(client, name, no_limit));
            ASSERT_TRUE(gets_waiters(name, locks.size() - 1));
        }
        for (const auto& lock : locks) {
            ASSERT_EQ(worker.outcome(lock), "granted");
            EXPECT_EQ(worker.ask("release " + lock), "ok");
        }
    });
}

TEST_P(Clients, KeepConnectionsFreeInABurstOfWaiters) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const Proxy proxy{url()};
        const auto client = worker.open(proxy.url());
        auto holder = library().acquire(name);
        std::vector<Tag> waiters(40);
        for (auto& waiter : waiters) waiter = worker.request(client, name, no_limit);
        EXPECT_TRUE(gets_waiters(name, 32));
        EXPECT_LE(proxy.connections_peak(), 2);

        holder.release();
        const auto serve = [&](const Tag& lock) {
            return worker.has_answered(lock) && worker.ask("release " + lock) == "ok";
        };
        EXPECT_TRUE(eventually([&] {
            std::erase_if(waiters, serve);
            return waiters.empty();
        }));
    });
}

TEST_P(Clients, LeaveTheQueueAtTheLimitOrWhenCancelled) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto client = worker.open(url());
        const auto holder = library().acquire(name);
        // A claim that was left behind would last for 20 s.
        const auto leaves = [&] {
            return eventually([&] { return status(name).waiters.empty(); }, 10s);
        };
        const auto start = LeaseClock::now();
        EXPECT_EQ(worker.outcome(worker.request(client, name, 300ms)), "busy");
        EXPECT_GE(LeaseClock::now() - start, 300ms);
        EXPECT_TRUE(leaves());

        const auto waiter = worker.request(client, name, no_limit);
        ASSERT_TRUE(gets_waiters(name, 1));
        worker.ask("cancel " + waiter);
        EXPECT_EQ(worker.outcome(waiter), "error cancelled");
        EXPECT_TRUE(leaves());
    });
}

TEST_P(Clients, RenewUntilTheyAreRevoked) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto lock = worker.acquire(worker.open(url()), name, 5s);
        const auto first_end = status(name).holds.at(0).expires_at;
        std::this_thread::sleep_for(first_end - status(name).now);
        EXPECT_TRUE(is_taken(name));
        EXPECT_EQ(worker.ask("held " + lock), "true");

        Admin{library()}.revoke(name);
        EXPECT_TRUE(eventually([&] { return worker.told_of_loss(lock); }, 4s));
        EXPECT_EQ(worker.ask("held " + lock), "false");
        EXPECT_EQ(worker.ask("keep " + lock + " 60000"), "error lost");
        EXPECT_EQ(worker.ask("release " + lock), "error lost");
    });
}

TEST_P(Clients, LearnOfALossFromTheFence) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto lock = worker.acquire(worker.open(url()), name);
        Admin{library()}.revoke(name);
        EXPECT_EQ(worker.ask("write " + lock + " INSERT INTO ledger VALUES (0, 0)"), "error lost");
        EXPECT_EQ(Sql{url()}.number("SELECT count(*) FROM ledger"), 0);
        EXPECT_EQ(worker.ask("held " + lock), "false");
        EXPECT_TRUE(eventually([&] { return worker.told_of_loss(lock); }));
        EXPECT_TRUE(is_taken(name)) << "its work may still run";
        EXPECT_EQ(worker.ask("release " + lock), "error lost");
        EXPECT_FALSE(is_taken(name));
    });
}

TEST_P(Clients, KeepALockPastItsRelease) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto lock = worker.acquire(worker.open(url()), name);
        EXPECT_EQ(worker.ask("keep " + lock + " 300000"), "ok");
        EXPECT_EQ(worker.ask("release " + lock), "ok");
        EXPECT_EQ(status(name).holds.at(0).state, HoldState::min_hold);
        EXPECT_FALSE(library().try_acquire(name));
    });
}

TEST_P(Clients, NeedTwoRoundTripsForACycle) {
    in_each_language([&](Worker& worker, const std::string& name) {
        const Proxy proxy{url()};
        const auto client = worker.open(proxy.url());
        // A pool also connects, and checks a connection that was idle.
        std::size_t trips = 0;
        for (int cycle = 0; cycle < 20 && trips != 2; ++cycle) {
            const auto before = proxy.round_trips();
            ASSERT_EQ(worker.ask("release " + worker.acquire(client, name)), "ok");
            trips = proxy.round_trips() - before;
        }
        EXPECT_EQ(trips, 2);
    });
}

TEST_P(Clients, SayWhatIsWrongWithTheSetUp) {
    const Database bare{GetParam(), Isolation::database};
    in_each_language([&](Worker& worker, const std::string& name) {
        const auto early = worker.request(worker.open(bare.url()), name);
        EXPECT_EQ(worker.outcome(early), "error table");
        EXPECT_NE(worker.answer(early).find("caslock init --sql-leases"), std::string::npos);

        Proxy nobody{url()};
        nobody.refuse();
        const auto unheard = worker.request(worker.open(nobody.url(), 2s), name, no_limit);
        EXPECT_EQ(worker.outcome(unheard), "error unavailable");

        // A JDBC pool logs in on a thread of its own, and keeps the error to itself.
        if (worker.language() == "java") return;
        auto wrong = Url::parse(url());
        wrong.password = "open-sesame";
        const auto login = worker.request(worker.open(wrong.str()), name);
        // PgBouncer has one SQLSTATE for all of its errors.
        EXPECT_EQ(worker.outcome(login),
                  GetParam().name == "pgbouncer" ? "error unavailable" : "error refused");
        EXPECT_EQ(worker.answer(login).find(wrong.password), std::string::npos);
    });
}

}  // namespace caslock::test
