// What only the memory store has: injected clocks and faults, hooks, and tables found by name.
#include "store/backends/memory/memory_store.hpp"
#include "store/backends/memory/memory_tables.hpp"

#include "../rules/rows.hpp"
#include "support/eventually.hpp"

#include <gtest/gtest.h>
#include <soci/session.h>

#include <future>

namespace caslock::test {
namespace {

class InMemory : public testing::Test {
protected:
    store::MemoryStore open(store::Hooks hooks) {
        return {
            table_, {[this] { return local_ += tick_; }, [] { return start; }}, std::move(hooks)};
    }

    store::Outcome apply(store::Fast what, store::Call call = {detail::never}) {
        const store::Step step{"a", holder_, 30s};
        return store_.apply(what, {&step, 1}, call).at(0);
    }

    void hold_with_a_waiter() {
        ASSERT_TRUE(apply(store::Fast::acquire).done);
        auto row = table_->row("a").value();
        const auto version = row.version;
        ask(row, start, request_of("waiter"));
        ASSERT_TRUE(store_.swap({version, row}, {detail::never}));
    }

    static std::optional<ErrorKind> kind_thrown_by(const std::function<void()>& call) {
        try {
            call();
            return std::nullopt;
        } catch (const Error& error) {
            EXPECT_FALSE(store::is_in_doubt(error));
            return error.kind();
        }
    }

    const std::string holder_ = request_of("holder").id;
    store::Instant local_{1h};
    Duration tick_{};
    std::shared_ptr<store::MemoryTable> table_ = std::make_shared<store::MemoryTable>();
    store::MemoryStore store_ = open({});
};

TEST_F(InMemory, AWriteIsVoidFromItsDeadlineOn) {
    EXPECT_FALSE(apply(store::Fast::acquire, {local_}).done);
    EXPECT_FALSE(table_->row("a"));
    EXPECT_EQ(apply(store::Fast::acquire, {local_ + 1us}).token, start.time_since_epoch().count());
    EXPECT_FALSE(apply(store::Fast::release, {local_}).done);
}

TEST_F(InMemory, OnlyAFastGrantIsVoidAfterItsWindow) {
    tick_ = store::fast_grant_window;
    EXPECT_FALSE(apply(store::Fast::acquire).done);
    store_.create("a", {detail::never});
    EXPECT_TRUE(table_->row("a"));
}

TEST_F(InMemory, WritesMissALockedRow) {
    ASSERT_TRUE(apply(store::Fast::acquire).done);
    table_->set_row_locked("a", true);
    const auto missed = apply(store::Fast::release);
    EXPECT_FALSE(missed.done);
    EXPECT_EQ(missed.seen.row.exclusive.id, holder_);
    table_->set_row_locked("a", false);
    EXPECT_TRUE(apply(store::Fast::release).done);
}

TEST_F(InMemory, AnUnavailableTableFailsEveryCall) {
    table_->set_available(false);
    EXPECT_EQ(kind_thrown_by([&] { apply(store::Fast::acquire); }), ErrorKind::unavailable);
    EXPECT_EQ(kind_thrown_by([&] { store_.locate({detail::never}); }), ErrorKind::unavailable);
    EXPECT_FALSE(store_.reached());
    table_->set_available(true);
    EXPECT_TRUE(apply(store::Fast::acquire).done);
    EXPECT_TRUE(store_.reached());
}

TEST_F(InMemory, AReleaseWakesOnlyTheStoreOfTheHead) {
    std::vector<std::string> woken;
    const auto wake = [&](std::string_view id) {
        EXPECT_TRUE(table_->row("a"));  // It would hang under the table's mutex.
        woken.emplace_back(id);
    };
    const auto waiter = open({"waiter", wake});
    const auto other = open({"other_", wake});
    auto closed = open({"waiter", wake});
    closed.close();
    hold_with_a_waiter();
    ASSERT_TRUE(apply(store::Fast::release).done);
    EXPECT_EQ(woken, std::vector{request_of("waiter").id});
}

TEST_F(InMemory, CloseWaitsForAHookOnAnotherThread) {
    std::promise<void> entered;
    std::promise<void> proceed;
    auto waiter = open({"waiter", [&](auto) {
                            entered.set_value();
                            proceed.get_future().wait();
                        }});
    hold_with_a_waiter();
    const std::jthread releaser{[&] { apply(store::Fast::release); }};
    entered.get_future().wait();
    const auto closing = std::async(std::launch::async, [&] { waiter.close(); });
    EXPECT_EQ(closing.wait_for(50ms), std::future_status::timeout);
    proceed.set_value();
    EXPECT_EQ(closing.wait_for(patience), std::future_status::ready);
}

TEST_F(InMemory, AForcedLossIsToldBeforeTheHeadIsWoken) {
    std::vector<std::string> heard;
    store::MemoryStore holder = open({.changed = [&](const store::Snapshot& seen) {
        heard.push_back(seen.row.exclusive.note);
        EXPECT_FALSE(seen.row.exclusive.active(seen.now));
        holder.close();
    }});
    const auto waiter = open({"waiter", [&](auto) { heard.emplace_back("woken"); }});
    EXPECT_FALSE(table_->force_loss("a", start));
    hold_with_a_waiter();
    EXPECT_TRUE(table_->force_loss("a", start));
    EXPECT_EQ(heard, (std::vector<std::string>{"forced by a test", "woken"}));
    EXPECT_FALSE(table_->force_loss("a", start));
}

TEST_F(InMemory, ClaimsThatCouldNotBeReadBackAreDamage) {
    hold_with_a_waiter();
    auto row = table_->row("a").value();
    row.queue.push_back(row.queue.front());
    ASSERT_TRUE(store_.swap({row.version, row}, {detail::never}));
    EXPECT_NE(store_.read("a", store::Access::look, {detail::never}).damage, "");
}

TEST_F(InMemory, FenceNeedsAnSqlDatabase) {
    soci::session sql;
    EXPECT_EQ(kind_thrown_by([&] { store_.fence(sql, {}); }), ErrorKind::invalid);
}

TEST_F(InMemory, ATableIsSharedByNameWhileAnythingRefersToIt) {
    auto opened = store::open("memory:one", {.table = "locks"}, {});
    opened->create("a", {detail::never});
    EXPECT_EQ(opened->describe(), "memory:one");
    EXPECT_TRUE(store::MemoryTables::at("memory:one")->table("LOCKS")->row("a"));
    EXPECT_FALSE(store::MemoryTables::at("memory:two")->table("locks")->row("a"));
    EXPECT_FALSE(store::MemoryTables::at("memory:one")->table("others")->row("a"));
    opened.reset();
    EXPECT_FALSE(store::MemoryTables::at("memory:one")->table("locks")->row("a"));
    for (const auto* url : {"sqlite:one", "memory://user:secret@host"}) {
        EXPECT_EQ(kind_thrown_by([&] { store::MemoryTables::at(url)->table("locks"); }),
                  ErrorKind::invalid);
    }
}

}  // namespace
}  // namespace caslock::test
