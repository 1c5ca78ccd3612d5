#include "store/batcher.hpp"

#include <caslock/error.hpp>

#include <gtest/gtest.h>

#include <atomic>
#include <set>
#include <thread>

namespace caslock::store {
namespace {

using namespace std::chrono_literals;

TEST(Batcher, ALoneCallerIsSentOnItsOwnThread) {
    Batcher batcher{1, [caller = std::this_thread::get_id()](Fast, auto steps, Call) {
                        EXPECT_EQ(std::this_thread::get_id(), caller);
                        return std::vector<Outcome>(steps.size(), {.done = true});
                    }};
    EXPECT_TRUE(batcher.apply(Fast::acquire, {"a"}, {detail::never - 1h}).done);
}

TEST(Batcher, EachCallerGetsItsOwnOutcomeOrItsBatchsError) {
    constexpr Token threads = 24;
    constexpr int lanes = 2;
    std::atomic<int> sending = 0;
    std::atomic<int> sends = 0;
    std::atomic<std::size_t> largest = 0;
    std::atomic<std::size_t> failed_steps = 0;
    Batcher batcher{lanes, [&](Fast what, std::span<const Step> steps, Call) {
                        EXPECT_LE(++sending, lanes);
                        std::this_thread::sleep_for(200us);  // The database's answer.
                        std::set<std::string_view> names;
                        std::vector<Outcome> outcomes;
                        for (const auto& step : steps) {
                            EXPECT_TRUE(names.insert(step.name).second);
                            EXPECT_EQ(what == Fast::acquire, step.lease.count() % 2 == 0);
                            outcomes.push_back({true, step.lease.count()});
                        }
                        largest = std::max(largest.load(), steps.size());
                        --sending;
                        if (++sends % 7 != 0) return outcomes;
                        failed_steps += steps.size();
                        throw Error{ErrorKind::refused, "no"};
                    }};

    std::atomic<std::size_t> errors = 0;
    const auto work = [&](Token me) {
        const auto name = std::to_string(me / 4);
        const auto what = me % 2 == 0 ? Fast::acquire : Fast::release;
        for (int i = 0; i < 100; ++i) {
            try {
                EXPECT_EQ(
                    batcher.apply(what, {name, "", Duration{me}}, {detail::now() + 1min}).token,
                    me);
            } catch (const Error& error) {
                EXPECT_EQ(error.kind(), ErrorKind::refused);
                ++errors;
            }
        }
    };
    std::vector<std::jthread> callers;
    for (Token me = 0; me < threads; ++me) callers.emplace_back(work, me);
    callers.clear();
    EXPECT_EQ(errors, failed_steps);
    EXPECT_GT(largest, 1U);
}

}  // namespace
}  // namespace caslock::store
