// caslock doctor. tests/library shows that each of its checks can fail.
#include "fixture.hpp"
#include "support/closed_port.hpp"

#include <nlohmann/json.hpp>

namespace caslock::test {

class Doctoring : public CliTest {};
CASLOCK_TEST_ON(Doctoring, backends({"postgresql"}));

TEST_P(Doctoring, ShowsWhatItFoundAndExitsAsCheckDoes) {
    const auto fit = caslock({"doctor", "--db-timeout", "30"});
    EXPECT_TRUE(exits(fit, 0, "CASLOCK OK - "));
    for (const auto* line : {"\nengine    PostgreSQL 1", "\ndialect   tuned\n",
                             "\npooler    none seen\n", "\ntable     public.t"}) {
        EXPECT_TRUE(contains(fit.out, line));
    }

    sql().execute("ALTER TABLE " + table() + " SET UNLOGGED");
    const auto warned =
        caslock({"doctor", "--db-timeout", "30", "--max-clock-skew", "2s", "--json"});
    EXPECT_EQ(warned.status, 1);
    const auto report = nlohmann::json::parse(warned.out);
    EXPECT_EQ(report.at("status"), "WARNING");
    EXPECT_EQ(report.at("max_clock_skew_seconds"), 2);
    EXPECT_EQ(report.at("findings").at(0).at("check"), "unsynced-commits");
    EXPECT_TRUE(contains(report.at("findings").at(0).value("cure", ""), "SET LOGGED"));

    sql().execute("CREATE TABLE " + table() + "_other (n int)");
    const auto unfit = caslock({"doctor", "--table", table() + "_other"});
    EXPECT_TRUE(exits(unfit, 2, "CASLOCK CRITICAL - "));
    EXPECT_TRUE(contains(unfit.out, "\n  cure    choose another table"));
}

TEST_P(Doctoring, HasNoResultWithoutTheDatabase) {
    const ClosedPort closed;
    const auto outcome =
        caslock({"doctor", "--db",
                 fmt::format("postgresql://app:hunter2@127.0.0.1:{}/prod", closed.number())});
    EXPECT_TRUE(exits(outcome, 3, "CASLOCK UNKNOWN - "));
    EXPECT_TRUE(lacks(outcome.out + outcome.err, "hunter2"));
    EXPECT_TRUE(exits(caslock({"doctor", "--no-such-flag"}), 3, "CASLOCK UNKNOWN - "));
}

}  // namespace caslock::test
