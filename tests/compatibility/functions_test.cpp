// Releases that know nothing of the PostgreSQL functions, on a table that has them.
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

}  // namespace
}  // namespace caslock::test
