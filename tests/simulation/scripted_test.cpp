// Sequences that take the simulator hundreds of thousands of seeds to reach, played step by step.
#include "engine/engine.hpp"
#include "runtime/execute.hpp"
#include "simulation/clock.hpp"
#include "store/backends/memory/memory_store.hpp"

#include <gtest/gtest.h>

#include <deque>

namespace caslock::simulation {
namespace {

class Scripted : public testing::Test {
protected:
    using Sent = engine::Engine::Sent;
    static constexpr Duration timeout = 2s;

    [[nodiscard]] Instant now() const { return Instant{1h} + time_; }

    std::optional<engine::Answer>& acquire(Duration lease, Duration wait) {
        const auto id = "client-" + std::to_string(answers_.size());
        auto& answer = answers_.emplace_back();
        engine_.acquire(
            {.name = "job",
             .grant = {.id = id, .owner = id, .lease = lease},
             .wait_end = detail::after(now(), wait),
             .max_hold = forever},
            [&answer](engine::Answer given) { answer = std::move(given); }, now());
        return answer;
    }

    Sent send() { return engine_.next_statement(now()).value(); }
    engine::Response execute(const Sent& sent) { return runtime::execute(store_, sent.statement); }
    void respond(const Sent& sent, engine::Response response) {
        engine_.on_response(sent, std::move(response), now());
        deliver();
    }
    void fail(const Sent& sent) {
        respond(sent, {.failure = {{ErrorKind::unavailable, "broken", true}}, .reached = true});
    }
    void deliver() {
        for (const auto& answer : std::exchange(engine_.outbox(), {}).answers) answer();
    }
    void pass(Duration duration) {
        time_ += duration;
        engine_.on_timer(now());
        deliver();
    }

    // Replies take `latency`.
    void run_for(Duration duration, Duration latency = 0s) {
        for (const auto end = time_ + duration; time_ < end;) {
            const auto sent = engine_.next_statement(now());
            if (!sent) {
                pass(1ms);
                continue;
            }
            auto response = execute(*sent);
            pass(latency);
            respond(*sent, std::move(response));
        }
    }

    // Behind the engine's back.
    void write(store::Fast what, std::string_view id, Duration lease = 30s) {
        const store::Step step{.name = "job", .id = id, .lease = lease, .owner = id};
        store_.apply(what, {&step, 1}, {.deadline = never});
    }

    [[nodiscard]] bool is_held() const {
        const auto grant = table_->row("job").value().exclusive;
        return grant.open() && grant.active(database_time(time_));
    }

    Duration time_{};
    std::deque<std::optional<engine::Answer>> answers_;
    std::shared_ptr<store::MemoryTable> table_ = std::make_shared<store::MemoryTable>();
    store::MemoryStore store_{
        table_,
        {.local = [this] { return now(); }, .database = [this] { return database_time(time_); }},
        {.tag = "client"}};
    engine::Engine engine_{
        {.tag = "client", .timeout = timeout, .outage_limit = forever, .max_statements = 2}};
};

TEST_F(Scripted, ASuspendedProcessDoesNotBackOffForAsLongAgain) {
    write(store::Fast::acquire, "others-0");
    const auto& answer = acquire(30s, forever);
    const auto first = send();
    auto busy = execute(first);
    pass(1h);
    respond(first, std::move(busy));

    table_->set_row_locked("job", true);
    const auto enqueue = send();
    respond(enqueue, execute(enqueue));
    table_->set_row_locked("job", false);

    run_for(5s);
    ASSERT_TRUE(answer);
    EXPECT_TRUE(answer->hold);
}

TEST_F(Scripted, AReleaseIsNotHeldUpByTheBackoffOfAWaiterWhoseWriteMissed) {
    const auto& holder = acquire(30s, 0s);
    run_for(10ms);
    ASSERT_TRUE(holder && holder->hold);
    acquire(30s, forever);
    const auto read = send();
    respond(read, execute(read));

    table_->set_row_locked("job", true);
    const auto enqueue = send();
    auto missed = execute(enqueue);
    table_->set_row_locked("job", false);
    pass(500ms);
    bool released = false;
    engine_.release(
        holder->hold, [&](const auto& failure) { released = !failure; }, now());
    respond(enqueue, std::move(missed));

    run_for(50ms);
    EXPECT_TRUE(released);
}

TEST_F(Scripted, AGrantThatLandsAfterItsReleaseIsReleasedAlsoPastTheFirstLease) {
    const auto& holder = acquire(3s, forever);
    fail(send());
    run_for(200ms);
    ASSERT_TRUE(holder && holder->hold);
    engine_.release(
        holder->hold, [](const auto&) {}, now());
    const auto release = send();
    ASSERT_FALSE(execute(release).failure);
    ASSERT_FALSE(is_held());

    pass(700ms);
    write(store::Fast::acquire, "others-0");
    write(store::Fast::release, "others-0");
    write(store::Fast::acquire, holder->hold->grant.id, 3s);
    fail(release);
    for (; time_ < 3500ms; pass(1ms)) {
        if (const auto retry = engine_.next_statement(now())) fail(*retry);
    }
    ASSERT_TRUE(is_held());

    const auto& next = acquire(3s, 0s);
    run_for(10ms);
    EXPECT_TRUE(next && next->hold);
}

TEST_F(Scripted, GrantsThatComeLateAreNotRetriedPastTheEndOfTheCall) {
    const auto& answer = acquire(1s, 0s);
    const auto first = send();
    auto granted = execute(first);
    pass(timeout - 100ms);
    respond(first, std::move(granted));

    run_for(1900ms, 950ms);
    pass(timeout + 2 * engine::brief_try - time_);
    ASSERT_TRUE(answer && answer->failure);
    EXPECT_NE(answer->failure->message.find("too slowly for a lease of 1s"), std::string::npos)
        << answer->failure->message;
}

}  // namespace
}  // namespace caslock::simulation
