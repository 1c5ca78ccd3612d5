// Wake-up locks. A wait that must end early has a limit that no test would sit out.
#include "runtime/execute.hpp"
#include "store_fixture.hpp"

#include <future>

namespace caslock::test {
namespace {

class WakeUpLocks : public StoreTest {
protected:
    WakeUpLocks() {
        create("job");
        other_->read_one("job", store::Access::write, call());
    }

    void write_as_holder(rules::Change change, store::WakeUp what) {
        const engine::command::Write write{
            {{"job", std::move(change), {}, false, false, what, holder_}}};
        ASSERT_TRUE(runtime::execute(*store_, {write, call()}).replies.at(0).version);
    }
    void acquire_and_take() {
        write_as_holder(rules::edits::acquire({.id = holder_, .owner = "holder", .lease = 1h}),
                        store::WakeUp::take);
    }
    std::future<void> wait_for_holder(Duration limit = 25s) {
        return std::async(std::launch::async, [this, limit] {
            const engine::command::Wait wait{unique_name("w"), holder_, limit};
            runtime::execute(*other_, {wait, call()});
        });
    }
    static bool ends(const std::future<void>& wait, Duration within = 15s) {
        return wait.wait_for(within) == std::future_status::ready;
    }

    const std::string holder_ = unique_name("h");
    const std::unique_ptr<store::Store> other_ = open_store({.log = [](auto, const auto&) {}});
};

std::vector<Backend> waking_stores() {
    auto stores = backends({"sqlite", "postgresql", "mariadb", "mysql"});
    stores.push_back({"memory"});
    return stores;
}
CASLOCK_TEST_ON(WakeUpLocks, waking_stores());

TEST_P(WakeUpLocks, AReleaseEndsTheWait) {
    EXPECT_TRUE(other_->traits().wakes);
    acquire_and_take();
    const auto wait = wait_for_holder();
    EXPECT_FALSE(ends(wait, 300ms));
    write_as_holder(rules::edits::release(holder_), store::WakeUp::give_up);
    EXPECT_TRUE(ends(wait));
}

TEST_P(WakeUpLocks, OneThatNobodyHasEndsItAtOnce) { EXPECT_TRUE(ends(wait_for_holder())); }

TEST_P(WakeUpLocks, ALimitIsNoErrorAndTheLockCanBeGivenUpAlone) {
    acquire_and_take();
    for (int round = 0; round < 2; ++round) {
        const auto began = detail::now();
        other_->wake_ups().wait({unique_name("w"), holder_, 100ms}, call());
        EXPECT_GE(detail::now() - began, 90ms);
    }
    store_->wake_ups().give_up(holder_, call());
    EXPECT_TRUE(ends(wait_for_holder()));
}

TEST_P(WakeUpLocks, AnInterruptEndsEveryWait) {
    acquire_and_take();
    const auto wait = wait_for_holder();
    EXPECT_FALSE(ends(wait, 300ms));
    other_->wake_ups().interrupt();
    EXPECT_TRUE(ends(wait));
    EXPECT_TRUE(ends(wait_for_holder()));
}

TEST_P(WakeUpLocks, EndWithTheirClient) {
    acquire_and_take();
    const auto wait = wait_for_holder();
    store_.reset();
    EXPECT_TRUE(ends(wait));
}

class NoWakeUpLocks : public WakeUpLocks {};
CASLOCK_TEST_ON(NoWakeUpLocks, backends({"pgbouncer", "postgresql_plain", "mariadb_plain"}));

TEST_P(NoWakeUpLocks, AreTakenThroughAPoolerOrInThePlainDialect) {
    acquire_and_take();
    EXPECT_FALSE(store_->traits().wakes);
    EXPECT_TRUE(ends(wait_for_holder()));
}

}  // namespace
}  // namespace caslock::test
