// What the pool does between statements: it listens, and closes what stays idle.
#include "../rules/rows.hpp"
#include "store/backends/databases.hpp"
#include "store/backends/sql_store.hpp"
#include "support/backend_test.hpp"
#include "support/proxy.hpp"

#include <set>

namespace caslock::test {
namespace {

class IdlePool : public BackendTest {
protected:
    // The hooks use the store, so its thread must end first.
    void TearDown() override {
        if (store_) store_->close();
    }

    static store::Call call() { return {detail::now() + 30s}; }

    void open(Duration idle_timeout = store::default_idle_timeout) {
        direct_->create("a", call());
        const auto wake = [this](std::string_view id) {
            if (!id.empty()) store_->listen();  // It would hang under the pool's mutex.
            const std::scoped_lock lock{mutex_};
            woken_.emplace(id);
        };
        const auto connect =
            backend().engine == Engine::mysql ? store::mysql_database : store::postgresql_database;
        store_.emplace(connect(store::split_url(proxy_.url()), 30s),
                       store::Schema::Wanted{{.name = table()}, "", false, false}, ClientOptions{},
                       store::Hooks{"waiter", wake, [](auto, auto) {}}, idle_timeout);
    }

    void run_statement() { EXPECT_TRUE(store_->read("a", store::Access::write, call()).exists); }

    void start_listening() {
        EXPECT_FALSE(store_->listen());
        run_statement();
        EXPECT_TRUE(store_->listen());
    }

    void notify(const std::string& id) {
        auto row = direct_->read("a", store::Access::write, call()).row;
        const auto version = row.version++;
        EXPECT_TRUE(direct_->swap({.version = version, .next = row, .wake = id}, call()));
    }

    bool was_woken(const std::string& id) {
        const std::scoped_lock lock{mutex_};
        return woken_.contains(id);
    }

    bool closes_all() {
        return eventually([&] { return proxy_.connections_open() == 0; });
    }

    std::mutex mutex_;
    std::set<std::string> woken_;
    Proxy proxy_{url()};
    std::unique_ptr<store::Store> direct_ =
        store::open(url(), {.table = table()}, {"direct", [](auto) {}, [](auto, auto) {}});
    std::optional<store::SqlStore> store_;
};
CASLOCK_TEST_ON(IdlePool, server_backends());

TEST_P(IdlePool, ClosesAConnectionThatStaysUnused) {
    open(200ms);
    for (int round = 0; round < 2; ++round) {
        const auto used_at = detail::now();
        run_statement();
        EXPECT_TRUE(closes_all());
        EXPECT_GE(detail::now() - used_at, 200ms);
    }
    EXPECT_EQ(proxy_.connections_made(), 2);
}

TEST_P(IdlePool, DisconnectsInShortTimeFromAFrozenServer) {
    open();
    for (int round = 0; round < 3; ++round) run_statement();
    proxy_.freeze();
    const auto began = detail::now();
    store_->disconnect();
    EXPECT_LT(detail::now() - began, 10s);
    proxy_.heal();
    EXPECT_TRUE(closes_all());
    run_statement();
}

class IdlePoolOnAUsualServer : public IdlePool {};
CASLOCK_TEST_ON(IdlePoolOnAUsualServer, usual_servers());

TEST_P(IdlePoolOnAUsualServer, ListensOnlyOnADirectConnectionToPostgresql) {
    open();
    EXPECT_FALSE(store_->listen());
    run_statement();
    EXPECT_EQ(store_->listen(), backend().name == "postgresql");
}

class Notifications : public IdlePool {};
CASLOCK_TEST_ON(Notifications, backends({"postgresql"}));

TEST_P(Notifications, ArriveOnTheOneConnectionWhileItIsIdleOrInUse) {
    open();
    start_listening();
    for (int round = 0; round < 50; ++round) {
        const auto id = fmt::format("waiter{}", round);
        store_->listen();
        const std::jthread notifier{[&] { notify(id); }};
        ASSERT_TRUE(eventually([&] {
            if (round % 2 == 0) run_statement();
            return was_woken(id);
        }));
    }
    EXPECT_EQ(proxy_.connections_made(), 1);
}

TEST_P(Notifications, FollowTheAmendmentOfASharedClaim) {
    open();
    start_listening();
    const auto seen = direct_->read("a", store::Access::write, call());
    auto row = seen.row;
    ask(row, seen.now, request_of("holder", Mode::shared));
    ask(row, seen.now, request_of("waiter"));
    ASSERT_TRUE(direct_->swap({seen.row.version, row}, call()));
    ASSERT_TRUE(
        direct_->amend({"a", row.shared.at(0), std::nullopt, {}, row.queue.at(0).id}, call()));
    EXPECT_TRUE(eventually([&] { return was_woken(row.queue.at(0).id); }));
}

TEST_P(Notifications, WakeEveryoneWhenTheConnectionIsLostAndResumeOnTheNext) {
    open();
    start_listening();
    proxy_.kill_connections();
    EXPECT_TRUE(eventually([&] { return was_woken(""); }));
    start_listening();
    notify("waiter1");
    EXPECT_TRUE(eventually([&] { return was_woken("waiter1"); }));
}

TEST_P(Notifications, EndOnceTheyAreNoLongerWanted) {
    open();
    start_listening();
    const auto unlistened = std::make_shared<std::atomic<bool>>();
    proxy_.on_request("UNLISTEN", [unlistened] { *unlistened = true; });
    EXPECT_TRUE(eventually([&] {
        run_statement();
        return was_woken("");
    }));
    EXPECT_TRUE(*unlistened);
    start_listening();
    EXPECT_EQ(proxy_.connections_made(), 1);
}

TEST_P(Notifications, KeepTheirConnectionOpenOnlyWhileTheyAreWanted) {
    open(1s);
    const auto wanted_at = detail::now();
    start_listening();
    EXPECT_TRUE(closes_all());
    EXPECT_GE(detail::now() - wanted_at, 5s);
    EXPECT_TRUE(was_woken(""));
}

TEST_P(Notifications, ThatCannotStartDoNotFailTheStatement) {
    open();
    proxy_.on_request("LISTEN", [&] { proxy_.cut_at_reply(); });
    EXPECT_FALSE(store_->listen());
    run_statement();
    EXPECT_FALSE(store_->listen());
}

TEST_P(Notifications, EndWithADisconnectWhichWakesNobody) {
    open();
    start_listening();
    store_->disconnect();
    run_statement();
    EXPECT_FALSE(was_woken(""));
    start_listening();
}

}  // namespace
}  // namespace caslock::test
