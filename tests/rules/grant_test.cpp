#include "rules/grant.hpp"

#include "rows.hpp"
#include "rules/revoke.hpp"

#include <gtest/gtest.h>

namespace caslock::test {
namespace {

using rules::GrantStatus;

class Holds : public testing::TestWithParam<Mode> {
protected:
    [[nodiscard]] bool is_free_at(Time now) const {
        auto copy = row;
        return ask(copy, now, request_of("other")).token.has_value();
    }

    rules::Request request = request_of("holder", GetParam());
    rules::Row row;
    Token token = ask(row, start, request).token.value();
};

INSTANTIATE_TEST_SUITE_P(, Holds, testing::Values(Mode::exclusive, Mode::shared),
                         [](const auto& mode) { return mode.index == 0 ? "exclusive" : "shared"; });

TEST_P(Holds, EndExactlyWithTheLease) {
    EXPECT_FALSE(is_free_at(start + 30s - 1us));
    EXPECT_TRUE(is_free_at(start + 30s));
    EXPECT_EQ(rules::renew(row, start + 30s, request.id, 30s), GrantStatus::gone);
}

TEST_P(Holds, AreNotShortenedByARenewal) {
    EXPECT_EQ(rules::renew(row, start, request.id, 1s), GrantStatus::held);
    EXPECT_FALSE(is_free_at(start + 29s));
}

TEST_P(Holds, MayBeExtendedOnlyByAWriteThatLandsBeforeTheyExpire) {
    ask(row, start + 1s, request_of("other", GetParam()));
    auto renewed = row;
    rules::renew(renewed, start + 29s, request.id, 30s);
    EXPECT_EQ(rules::revives_at(row, renewed), start + 30s);

    auto released = row;
    rules::release(released, start + 29s, request.id);
    EXPECT_EQ(rules::revives_at(row, released), Time::max());
}

TEST_P(Holds, AreAdoptedByARepeatedRequest) {
    EXPECT_EQ(ask(row, start + 10s, request).token, token);
    EXPECT_FALSE(is_free_at(start + 39s));
}

TEST_P(Holds, GetTheMinimumHoldOfTheRequestThatAdoptsThem) {
    request.min_hold = 1h;
    EXPECT_EQ(ask(row, start + 10s, request).token, token);
    rules::release(row, start + 20s, request.id);
    EXPECT_FALSE(is_free_at(start + 1h - 1us));
    EXPECT_TRUE(is_free_at(start + 1h));
}

TEST_P(Holds, IgnoreAnotherGrantsRelease) {
    EXPECT_EQ(rules::release(row, start, request_of("other").id), GrantStatus::gone);
    EXPECT_FALSE(is_free_at(start));
}

TEST_P(Holds, StayFreeAndTokensRiseWhenTheClockStepsBack) {
    rules::release(row, start + 1s, request.id);
    EXPECT_GT(ask(row, start - 1h, request_of("other")).token, token);
}

TEST_P(Holds, OutlastARevocationUntilTheirLeaseEnds) {
    rules::revoke(row, start, {&token, 1}, "stuck", rules::Force::at_lease_end);
    EXPECT_EQ(rules::renew(row, start + 1s, request.id, 30s), GrantStatus::revoked);
    EXPECT_FALSE(is_free_at(start + 29s));
    EXPECT_TRUE(is_free_at(start + 30s));
}

TEST_P(Holds, LeaveTheirOwnerAndTheReasonWhenFreedByForce) {
    rules::keep_for(row, start, request.id, 1h);
    rules::revoke(row, start, {&token, 1}, "stuck", rules::Force::now);
    EXPECT_TRUE(is_free_at(start));
    EXPECT_EQ(row.exclusive.owner, "holder");
    EXPECT_EQ(row.exclusive.note, "stuck");
}

TEST_P(Holds, AreFreedOnceByTheReaperAndOnlyWhenExpired) {
    EXPECT_TRUE(rules::reap(row, start + 29s, forever).freed.empty());
    EXPECT_EQ(rules::reap(row, start + 30s, forever).freed.size(), 1U);
    EXPECT_TRUE(rules::reap(row, start + 31s, forever).freed.empty());
}

}  // namespace
}  // namespace caslock::test
