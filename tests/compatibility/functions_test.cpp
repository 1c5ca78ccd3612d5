// Earlier releases on a table that has today's PostgreSQL functions, and the upgrade of theirs.
#include "fixture.hpp"

#include "support/psql.hpp"

namespace caslock::test {
namespace {

class BesideSqlSessions : public PairTest {
protected:
    BesideSqlSessions() : PairTest{Isolation::database} { second_.output({"init", "--functions"}); }
};
CASLOCK_TEST_ON(BesideSqlSessions, upgrades(backends({"postgresql"})));

TEST_P(BesideSqlSessions, EachKeepsTheOtherOut) {
    Psql session{database_.url()};
    for (const auto* mode : {"--exclusive", "--shared"}) {
        auto holder = first_.hold("job", {mode});
        EXPECT_EQ(session("SELECT get_lock('job', 0)"), "0");
        holder.close_input();
        EXPECT_EQ(session("SELECT get_lock('job', 60)"), "1");
        EXPECT_EQ(holder.wait(), 0);

        const auto waiter = first_.start({"run", mode, "-w", "60", "job", "echo", "ran"});
        EXPECT_EQ(first_.run({"run", mode, "-n", "--db-timeout", "1", "job", "echo", "ran"}).out,
                  "");
        EXPECT_EQ(waiter.out(), "");
        EXPECT_EQ(session("SELECT release_lock('job')"), "1");
        EXPECT_EQ(waiter.wait(), 0) << waiter.err();
    }
}

class OldFunctions : public PairTest {
protected:
    OldFunctions() : PairTest{Isolation::database} { first_.output({"init", "--functions"}); }
};

std::vector<Pairing> upgrades_of_functions() {
    auto pairings = upgrades(backends({"postgresql"}));
    std::erase_if(pairings, [](const Pairing& each) { return each.first == "1.0.0"; });
    return pairings;
}
CASLOCK_TEST_ON(OldFunctions, upgrades_of_functions());

TEST_P(OldFunctions, AreUpgradedUnderASessionThatHoldsALock) {
    Psql session{database_.url()};
    EXPECT_EQ(session("SELECT get_lock('job', 0) + get_lock('job', 0)"), "2");
    EXPECT_EQ(second_.run({"run", "-n", "job", "true"}).status, 1);

    second_.output({"init", "--functions"});
    EXPECT_EQ(session("SELECT release_lock('job')"), "1");
    EXPECT_EQ(second_.run({"run", "-n", "job", "true"}).status, 1);
    EXPECT_EQ(session("SELECT release_lock('job')"), "1");
    EXPECT_EQ(first_.run({"run", "-n", "job", "true"}).status, 0);
    EXPECT_EQ(
        session(
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"),
        "0");
}

}  // namespace
}  // namespace caslock::test
