// <caslock/asio.hpp>, on Asio without Boost, since Debian 12's Boost has no cancellation slots.
// Asio 1.22 finds the standard's coroutines only with GCC.
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1
// The recipe comes first, so it must compile with its own includes. It chooses that Asio.
#include <recipe.inc>
// The tests' own.
#include "support/eventually.hpp"

#include <caslock/admin.hpp>
#include <caslock/asio.hpp>
#include <caslock/testing.hpp>

#include <gtest/gtest.h>
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>

namespace caslock::test {
namespace {

using namespace std::chrono_literals;

std::optional<ErrorKind> kind_of(const std::exception_ptr& thrown) try {
    if (thrown) std::rethrow_exception(thrown);
    return std::nullopt;
} catch (const Error& error) {
    return error.kind();
}

class Asio : public testing::Test {
protected:
    struct Outcome {
        bool completed = false;
        std::optional<ErrorKind> error{};
    };

    /// A handler on `loop` that `signal` cancels. It keeps what it gets.
    template <class... Values>
    auto into(Values&... kept) {
        outcome = {};
        const auto keep = [&](const std::exception_ptr& error, Values... values) {
            EXPECT_TRUE(loop.get_executor().running_in_this_thread());
            outcome = {true, kind_of(error)};
            ((kept = std::move(values)), ...);
        };
        return asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(loop, keep));
    }

    /// Returns the handler's error.
    std::optional<ErrorKind> run() {
        EXPECT_FALSE(outcome.completed);
        loop.restart();
        loop.run();
        EXPECT_TRUE(outcome.completed);
        return outcome.error;
    }

    LockInfo status() { return Admin{rival}.status("job"); }

    asio::io_context loop;
    asio::cancellation_signal signal;
    Outcome outcome;
    const MemoryDatabase database;
    Client client{database.url()};
    Client rival{database.url()};
    Lock lock;
};

TEST_F(Asio, TheRecipeGivesUpAfterItsWaitAndEndsWithItsWorkALossOrAnError) {
    const auto work = [&](ErrorKind ending) -> asio::awaitable<void> {
        if (ending != ErrorKind::lost) throw Error{ending, "the work has failed"};
        database.force_loss("orders");
        asio::steady_timer timer{loop, 1h};
        co_await timer.async_wait(asio::use_awaitable);
    };
    bool done = true;
    const auto export_with = [&](asio::awaitable<void> what) {
        asio::co_spawn(loop, export_orders(client, std::move(what)), into(done));
        return run();
    };
    const auto nothing = []() -> asio::awaitable<void> { co_return; };

    lock = rival.acquire("orders");
    EXPECT_EQ(export_with(nothing()), std::nullopt);
    EXPECT_FALSE(done);
    EXPECT_TRUE(eventually([&] { return Admin{rival}.status("orders").waiters.empty(); }));
    lock.release();
    // On a loaded machine the wait may run out for a free lock too.
    EXPECT_TRUE(eventually([&] { return !export_with(nothing()) && done; }));
    for (const auto ending : {ErrorKind::refused, ErrorKind::lost}) {
        EXPECT_TRUE(eventually([&] { return export_with(work(ending)) == ending; }));
    }
    database.begin_outage();
    EXPECT_EQ(export_with(nothing()), ErrorKind::unavailable);
}

TEST_F(Asio, EachVerbCompletesOnTheHandlersExecutor) {
    async_acquire(client, "job", {}, into(lock));
    EXPECT_EQ(run(), std::nullopt);
    EXPECT_TRUE(lock.held());

    std::optional<Lock> second;
    async_try_acquire(client, "job", {.wait = 10ms}, into(second));
    EXPECT_EQ(run(), std::nullopt);
    EXPECT_FALSE(second);

    async_release(lock, into());
    EXPECT_EQ(run(), std::nullopt);

    std::vector<Lock> both;
    async_acquire_all(client, {"job", "other"}, {}, into(both));
    EXPECT_EQ(run(), std::nullopt);
    EXPECT_EQ(both.size(), 2U);

    std::optional<std::vector<Lock>> again;
    async_try_acquire_all(client, {"job", "third"}, {}, into(again));
    EXPECT_EQ(run(), std::nullopt);
    EXPECT_FALSE(again);
}

TEST_F(Asio, ErrorsGoToTheHandler) {
    async_acquire(client, "", {}, into(lock));
    EXPECT_EQ(run(), ErrorKind::invalid);
    const auto held = rival.acquire("job");
    async_acquire(client, "job", {}, into(lock));
    client.close();
    EXPECT_EQ(run(), ErrorKind::cancelled);
}

TEST_F(Asio, TheSlotAndTheOptionEachEndAWait) {
    const auto held = rival.acquire("job");
    async_acquire(client, "job", {}, into(lock));
    ASSERT_TRUE(eventually([&] { return !status().waiters.empty(); }));
    signal.emit(asio::cancellation_type::total);
    EXPECT_EQ(run(), ErrorKind::cancelled);
    EXPECT_FALSE(signal.slot().has_handler());

    std::stop_source stop;
    async_acquire(client, "job", {.cancel = stop.get_token()}, into(lock));
    stop.request_stop();
    EXPECT_EQ(run(), ErrorKind::cancelled);
    EXPECT_TRUE(eventually([&] { return status().waiters.empty(); }));
}

TEST_F(Asio, AGrantThatIsCancelledBeforeItsHandlerRunsIsGivenBack) {
    async_acquire(client, "job", {.min_hold = 1h}, into(lock));
    ASSERT_TRUE(eventually([&] { return !status().holds.empty(); }));
    signal.emit(asio::cancellation_type::terminal);
    EXPECT_EQ(run(), ErrorKind::cancelled);
    EXPECT_FALSE(lock.held());
    EXPECT_TRUE(rival.try_acquire("job", {.wait = patience}));
}

TEST_F(Asio, AWaitForTheLossEndsByACancellationOrALoss) {
    lock = client.acquire("job");
    async_wait_lost(lock, into());
    signal.emit(asio::cancellation_type::terminal);
    EXPECT_EQ(run(), ErrorKind::cancelled);

    async_wait_lost(lock, into());
    database.force_loss("job");
    EXPECT_EQ(run(), std::nullopt);
    async_wait_lost(lock, into());
    EXPECT_EQ(run(), std::nullopt);
    async_release(lock, into());
    EXPECT_EQ(run(), ErrorKind::lost);
}

}  // namespace
}  // namespace caslock::test
