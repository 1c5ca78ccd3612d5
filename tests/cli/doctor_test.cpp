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

TEST_P(Doctoring, NoCommandMakesASecondTableForTheSchemaOfAUrl) {
    const Lock lock = client_.acquire("job");
    const auto schema = unique_name("s");
    sql().execute("CREATE SCHEMA " + schema);
    const auto own = url() + "?schema=" + schema;
    for (Command words : {Command{"run", "job", "true"},
                          {"hold", "job"},
                          {"acquire", "--lease", "1m", "job"},
                          {"list"}}) {
        words.insert(words.begin() + 1, {"--db", own});
        const auto outcome = caslock(words);
        EXPECT_TRUE(exits(outcome, 78, "public." + table())) << words[0];
        EXPECT_TRUE(contains(outcome.err, schema + '.' + table()));
    }
    EXPECT_TRUE(exits(caslock({"doctor", "--db", own}), 2, "public." + table()));
    EXPECT_TRUE(exits(caslock({"init", "--db", own}), 0, schema));
    EXPECT_TRUE(exits(caslock({"run", "-n", "--db", own, "job", "true"}), 0));
    sql().execute("DROP SCHEMA " + schema + " CASCADE");
}

TEST_P(Doctoring, SaysWhatIsInTheWayOfReclaiming) {
    // As an ordinary user of a host with logind, whose files are this test's own.
    const auto after = [&](const std::string& setup) {
        auto options = environment();
        options.directory = "/";
        return run({"unshare", "--map-root-user", "--mount", "bash", "-ec",
                    "mount -t tmpfs none /dev/shm; mount -t tmpfs none /run\n"
                    "mkdir -p /run/systemd/{seats,logind.conf.d}\n"
                    "remove_ipc() { printf '[Login]\\nRemoveIPC=%s\\n' $2 "
                    ">/run/systemd/logind.conf.d/$1.conf; }\n"
                    "remove_ipc z1 yes\n" +
                        setup + "\nunshare --map-user=4321 caslock doctor --db memory:"},
                   options);
    };
    const std::string folder = "mkdir -m 700 /dev/shm/caslock-4321; ";
    EXPECT_TRUE(exits(after(folder), 1, "loginctl enable-linger"));
    EXPECT_TRUE(exits(after(folder + "remove_ipc z2 no"), 0));
    EXPECT_TRUE(exits(after(folder + "chmod 777 /dev/shm/*"), 1, "reclaim: --reclaim cannot work"));
    EXPECT_TRUE(exits(after("mount -o remount,ro /dev/shm"), 1, "mount a tmpfs"));
    EXPECT_TRUE(exits(after(""), 0));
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
