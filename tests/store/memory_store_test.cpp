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

    store::Written acquire(store::Call call = {detail::never}) {
        return store_.write_one(
            {"a", rules::edits::acquire(request_of("holder")), {}, !table_->row("a")}, call);
    }

    store::Written release(store::Call call = {detail::never}) {
        return store_.write_one({"a", rules::edits::release(holder_)}, call);
    }

    store::Written swap(const rules::Row& next, store::Call call = {detail::never}) {
        const auto seen = store_.read_one("a", store::Access::write, call);
        return store_.write_one({"a", rules::edits::swap(seen.row.version, next), {}, !seen.exists},
                                call);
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
    EXPECT_FALSE(acquire({local_}));
    EXPECT_FALSE(table_->row("a"));
    EXPECT_EQ(acquire({local_ + 1us}), rules::micros(start));
    EXPECT_FALSE(swap({.name = "a"}, {local_}));
}

TEST_F(InMemory, OnlyAnEditThatAddsAnIdIsVoidAfterItsWindow) {
    tick_ = store::Call{}.window;
    EXPECT_FALSE(acquire());
    EXPECT_TRUE(swap({.name = "a"}));
}

TEST_F(InMemory, WritesMissALockedRow) {
    ASSERT_TRUE(acquire());
    table_->set_row_locked("a", true);
    EXPECT_FALSE(release());
    table_->set_row_locked("a", false);
    EXPECT_TRUE(release());
}

TEST_F(InMemory, AnUnavailableTableFailsEveryCall) {
    table_->set_available(false);
    EXPECT_EQ(kind_thrown_by([&] { acquire(); }), ErrorKind::unavailable);
    EXPECT_EQ(kind_thrown_by([&] { store_.locate({detail::never}); }), ErrorKind::unavailable);
    EXPECT_FALSE(store_.traits().reached);
    table_->set_available(true);
    EXPECT_TRUE(acquire());
    EXPECT_TRUE(store_.traits().reached);
}

TEST_F(InMemory, CloseWaitsForAHookOnAnotherThread) {
    std::promise<void> entered;
    std::promise<void> proceed;
    auto other = open({.changed = [&](const auto&) {
        entered.set_value();
        proceed.get_future().wait();
    }});
    ASSERT_TRUE(acquire());
    const std::jthread forcer{[&] { table_->force_loss("a", start); }};
    entered.get_future().wait();
    const auto closing = std::async(std::launch::async, [&] { other.close(); });
    EXPECT_EQ(closing.wait_for(50ms), std::future_status::timeout);
    proceed.set_value();
    EXPECT_EQ(closing.wait_for(patience), std::future_status::ready);
}

TEST_F(InMemory, AForcedLossIsToldToEveryOpenStore) {
    std::vector<std::string> heard;
    store::MemoryStore holder = open({.changed = [&](const store::Snapshot& seen) {
        heard.push_back(seen.row.exclusive.note);
        EXPECT_FALSE(seen.row.exclusive.active(seen.now));
        holder.close();
    }});
    EXPECT_FALSE(table_->force_loss("a", start));
    ASSERT_TRUE(acquire());
    EXPECT_TRUE(table_->force_loss("a", start));
    EXPECT_EQ(heard, std::vector<std::string>{"forced by a test"});
    EXPECT_FALSE(table_->force_loss("a", start));
}

TEST_F(InMemory, ClaimsThatCouldNotBeReadBackAreDamage) {
    rules::Row row{.name = "a"};
    for (const auto* who : {"holder", "waiter"}) ask(row, start, request_of(who));
    row.queue.push_back(row.queue.front());
    ASSERT_TRUE(swap(row));
    EXPECT_NE(store_.read_one("a", store::Access::look, {detail::never}).damage, "");
}

TEST_F(InMemory, FenceReadsTheRowAsItIsNow) {
    soci::session sql;
    const store::FencedGrant grant{"a", "", 0, Mode::exclusive};
    EXPECT_FALSE(store_.fence(sql, grant).exists);
    ASSERT_TRUE(acquire());
    EXPECT_TRUE(store_.fence(sql, grant).exists);
}

TEST_F(InMemory, ATableIsSharedByNameWhileAnythingRefersToIt) {
    auto opened = store::open("memory:one", {.table = "locks"}, {});
    opened->write_one({"a", rules::edits::swap(0, {.name = "a"}), {}, true}, {detail::never});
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
