// Each rule must accept what is allowed, up to its edge, and refuse what is just beyond.
#include "checker.hpp"

#include <gtest/gtest.h>

namespace caslock::faults {
namespace {

using Rules = std::vector<Rule>;

Instant at(int milliseconds) { return Instant{std::chrono::milliseconds{milliseconds}}; }

/// Asked for just before `from`, with a lease of a second, and released at `to`.
Hold exclusive(Token token, int from, int to) {
    return {.name = Name{"a"},
            .token = token,
            .asked = at(from - 1),
            .granted = at(from),
            .deadline = at(from + 1000),
            .released = at(to)};
}

Hold shared(Token token, int from, int to, std::size_t limit = 0) {
    auto hold = exclusive(token, from, to);
    hold.mode = Mode::shared;
    hold.limit = limit;
    return hold;
}

Hold asked_at(int time, Hold hold) {
    hold.asked = at(time);
    return hold;
}

Fault pause(std::size_t worker, int from, int to) {
    return {FaultKind::pause_client, worker, at(from), at(to)};
}

Rules broken(const History& history) {
    Rules rules;
    for (const auto& violation : check(history)) rules.push_back(violation.rule);
    return rules;
}

Rules broken_by(std::vector<Hold> holds) { return broken({.holds = std::move(holds)}); }

TEST(Checker, ExclusiveHoldsMayTouchButNotOverlap) {
    EXPECT_EQ(broken_by({exclusive(2, 20, 30), exclusive(1, 10, 20)}), Rules{});
    EXPECT_EQ(broken_by({exclusive(2, 19, 30), exclusive(1, 10, 20)}), Rules{Rule::exclusion});
}

TEST(Checker, NamesAreIndependent) {
    auto other = exclusive(1, 15, 30);
    other.name = Name{"b"};
    EXPECT_EQ(broken_by({exclusive(1, 10, 20), other}), Rules{});
}

TEST(Checker, AnUnreleasedHoldLastsUntilItsDeadline) {
    auto orphan = exclusive(1, 10, 0);
    orphan.released = never;
    EXPECT_EQ(broken_by({orphan, exclusive(2, 1010, 1020)}), Rules{});
    EXPECT_EQ(broken_by({orphan, exclusive(2, 1009, 1020)}), Rules{Rule::exclusion});
}

TEST(Checker, AMinimumHoldOutlastsTheRelease) {
    auto kept = exclusive(1, 10, 20);
    kept.kept_until = at(50);
    EXPECT_EQ(broken_by({kept, exclusive(2, 50, 60)}), Rules{});
    EXPECT_EQ(broken_by({kept, exclusive(2, 49, 60)}), Rules{Rule::exclusion});
}

TEST(Checker, ReadersOverlapWithEachOtherButNotWithAWriter) {
    EXPECT_EQ(broken_by({shared(1, 10, 90), shared(2, 20, 30)}), Rules{});
    EXPECT_EQ(broken_by({shared(1, 10, 90), shared(2, 20, 30), exclusive(3, 40, 50)}),
              Rules{Rule::exclusion});
    EXPECT_EQ(broken_by({exclusive(1, 10, 90), shared(2, 20, 30)}), Rules{Rule::exclusion});
}

TEST(Checker, TheSmallestLimitCounts) {
    EXPECT_EQ(broken_by({shared(1, 10, 30, 2), shared(2, 20, 90, 3), shared(3, 30, 90, 3),
                         shared(4, 40, 90)}),
              Rules{});
    EXPECT_EQ(broken_by({shared(1, 10, 90, 2), shared(2, 20, 90, 3), shared(3, 30, 90, 3)}),
              Rules{Rule::exclusion});
}

TEST(Checker, TokensNeitherRepeatNorFall) {
    EXPECT_EQ(broken_by({shared(1, 10, 30), asked_at(5, shared(1, 20, 30))}),
              Rules{Rule::rising_tokens});
    EXPECT_EQ(broken_by({shared(2, 10, 30), shared(1, 20, 30)}), Rules{Rule::rising_tokens});
}

TEST(Checker, OnlyTheRepliesOfReadersMayOvertakeEachOther) {
    EXPECT_EQ(broken_by({shared(2, 10, 15), asked_at(5, shared(1, 20, 30))}), Rules{});
    EXPECT_EQ(broken_by({shared(2, 10, 15), asked_at(5, exclusive(1, 20, 30))}),
              Rules{Rule::rising_tokens});
    EXPECT_EQ(broken_by({exclusive(2, 10, 15), asked_at(5, shared(1, 20, 30))}),
              Rules{Rule::rising_tokens});
}

TEST(Checker, OnlyAPauseOfItsOwnWorkerExcusesASpentGrant) {
    auto spent = asked_at(5, exclusive(1, 3000, 3010));
    spent.deadline = at(1000);
    const std::vector holds{exclusive(2, 2500, 3400), spent};
    EXPECT_EQ(broken({.holds = holds, .faults = {pause(0, 10, 2990)}}), Rules{});
    EXPECT_EQ(broken({.holds = holds, .faults = {pause(1, 10, 2990)}}), Rules{Rule::lease});
    EXPECT_EQ(broken({.holds = holds, .faults = {pause(0, 10, 1500)}}), Rules{Rule::lease});
}

TEST(Checker, ALossIsReportedInTimeAndForGood) {
    auto hold = exclusive(1, 10, 5000);
    hold.last_seen_held = at(1010);
    hold.last_seen_unwarned = at(1010) + scheduling_slack;
    hold.first_seen_lost = at(2000);
    EXPECT_EQ(broken_by({hold}), Rules{});

    for (const auto& [field, time] : {std::pair{&Hold::last_seen_held, at(1011)},
                                      {&Hold::last_seen_unwarned, at(1011) + scheduling_slack},
                                      {&Hold::first_seen_lost, at(1009)}}) {
        auto wrong = hold;
        wrong.*field = time;
        EXPECT_EQ(broken_by({wrong}), Rules{Rule::lease});
    }
}

TEST(Checker, FaultsExcuseOnlyErrorsThatSayToRetry) {
    const auto failing = [](ErrorKind kind, int time) {
        return broken(
            {.calls = {{.start = at(time), .end = at(200), .error = kind}}, .recovered = at(100)});
    };
    EXPECT_EQ(failing(ErrorKind::unavailable, 100), Rules{});
    EXPECT_EQ(failing(ErrorKind::lost, 101), Rules{});
    EXPECT_EQ(failing(ErrorKind::deadlock, 101), Rules{});
    EXPECT_EQ(failing(ErrorKind::unavailable, 101), Rules{Rule::honest_errors});
    EXPECT_EQ(failing(ErrorKind::refused, 10), Rules{Rule::honest_errors});
    EXPECT_EQ(failing(ErrorKind::table, 10), Rules{Rule::honest_errors});
    EXPECT_EQ(broken({.calls = {{.falsely_busy = true}}}), Rules{Rule::honest_errors});
}

TEST(Checker, ACallIsBoundedButForThePausesOfItsWorker) {
    const Call slow{.start = at(0), .end = at(3000), .allowed = std::chrono::seconds{1}};
    EXPECT_EQ(broken({.calls = {slow}, .faults = {pause(0, 1000, 4000)}}), Rules{});
    EXPECT_EQ(broken({.calls = {slow}, .faults = {pause(0, 1001, 4000)}}),
              Rules{Rule::bounded_calls});
}

TEST(Checker, AValueMayBeSkippedButNotWrittenTwice) {
    EXPECT_EQ(broken({.commits = {{.value = 1}, {.value = 3}}}), Rules{});
    EXPECT_EQ(broken({.commits = {{.value = 1}, {.value = 2}, {.value = 1}}}),
              Rules{Rule::no_lost_update});
}

TEST(Checker, TheEvidenceNamesTheHoldsAndTheFaults) {
    const auto violations = check(
        {.holds = {exclusive(71, 10, 20), exclusive(72, 15, 30)}, .faults = {pause(3, 5, 12)}});
    ASSERT_EQ(violations.size(), 1U);
    for (const auto* part : {"token 71", "token 72", "granted 0.015", "pause client of worker 3"}) {
        EXPECT_NE(violations[0].evidence.find(part), std::string::npos) << part;
    }
}

}  // namespace
}  // namespace caslock::faults
