// What the pool does between statements.
#include "store/backends/databases.hpp"
#include "store/backends/sql_store.hpp"
#include "support/backend_test.hpp"
#include "support/proxy.hpp"

namespace caslock::test {
namespace {

class IdlePool : public BackendTest {
protected:
    static store::Call call() { return {detail::now() + 30s}; }

    void open(Duration idle_timeout = store::default_idle_timeout) {
        store::open(url(), {.table = table()}, {.log = [](auto, const auto&) {}})->init(call());
        const auto connect =
            backend().engine == Engine::mysql ? store::mysql_database : store::postgresql_database;
        store_.emplace(connect(store::split_url(proxy_.url()), 30s),
                       store::Schema::Wanted{{.name = table()}, "", false, false}, ClientOptions{},
                       store::Hooks{.log = [](auto, const auto&) {}}, idle_timeout);
    }

    void run_statement() { store_->read_one("a", store::Access::write, call()); }

    bool closes_all() {
        return eventually([&] { return proxy_.connections_open() == 0; });
    }

    Proxy proxy_{url()};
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

}  // namespace
}  // namespace caslock::test
