// check and metrics, in the library and as commands.
#include "fixture.hpp"

#include <caslock/alarms.hpp>

namespace caslock::test {

class Alarms : public CliTest {
protected:
    /// Makes an exclusive hold older.
    void backdate(const std::string& name, Duration time) {
        sql().execute(fmt::format("UPDATE {} SET acquired_at = acquired_at - {} WHERE name = '{}'",
                                  table(), time.count(), name));
    }
};
CASLOCK_TEST_ON(Alarms, all_backends());

TEST_P(Alarms, CheckIsANagiosPlugin) {
    const Lock lock = client_.acquire("a");
    backdate("a", 2h);
    const Outcome ok = caslock({"check", "--held-longer", "3h"});
    EXPECT_TRUE(exits(ok, 0, "CASLOCK OK - 1 held, 0 waiting | oldest=72"));
    EXPECT_TRUE(contains(ok.out, "s;;10800.000;0 holds=1;;;0 "));
    EXPECT_TRUE(exits(caslock({"check", "-w", "1h", "-c", "3h"}), 1, "CASLOCK WARNING - \"a\""));
    const Outcome critical = caslock({"check", "--held-longer", "1h"});
    EXPECT_TRUE(exits(critical, 2, "CASLOCK CRITICAL - \"a\" has been held for 2h"));
    EXPECT_TRUE(contains(critical.out, lock.owner()));
    EXPECT_EQ(lines_of(critical.out).size(), 1);
    EXPECT_EQ(critical.err, "");
    EXPECT_TRUE(exits(caslock({"check", "--held-longer", "1h", "--prefix", "b"}), 0));
}

TEST_P(Alarms, AHoldThatExpiredUnreleasedIsAWarningUntilReaped) {
    const HoldInfo dead = abandon("a");
    const Outcome warning = caslock({"check", "--held-longer", "1h"});
    EXPECT_TRUE(exits(warning, 1, "unreleased"));
    EXPECT_TRUE(contains(warning.out, dead.owner));
    EXPECT_TRUE(contains(metrics(admin_), "caslock_holds{state=\"expired\"} 1\n"));
    admin_.reap();
    EXPECT_EQ(check(admin_).health, Health::ok);
}

TEST_P(Alarms, ADamagedRowIsCriticalAndNamed) {
    client_.acquire("bad").release();
    sql().execute("UPDATE " + table() + " SET claims = '[{', claims_until = 9000000000000000");
    EXPECT_TRUE(exits(caslock({"check"}), 2, "\"bad\" is damaged"));
    EXPECT_TRUE(exits(caslock({"list"}), 0, "bad   damaged"));
    EXPECT_TRUE(exits(caslock({"run", "-w", "1m", "bad", "true"}), 78, "\"bad\""));
    EXPECT_TRUE(contains(metrics(admin_), "\ncaslock_damaged_locks 1\n"));
}

class Summing : public Alarms {};
CASLOCK_TEST_ON(Summing, backends({"sqlite"}));

TEST_P(Summing, AnyFailureOfCheckIsUnknown) {
    for (const std::string words : {"check --held-longer soon", "check --nonsense",
                                    "--db sqlite:no/such/folder check", "--db nonsense check"}) {
        const Outcome outcome = shell("caslock " + words);
        EXPECT_EQ(outcome.status, 3) << words;
        EXPECT_TRUE(outcome.out.starts_with("CASLOCK UNKNOWN - ")) << outcome.out;
    }
}

TEST_P(Summing, TheWorstAreKeptAndAllAreCounted) {
    const auto locks = client_.acquire_all({"a", "b", "c", "d"});
    backdate("a", 2h);
    backdate("b", 4h);
    backdate("c", 5h);
    const CheckReport report =
        check(admin_, {.held_longer = 3h, .warn_longer = 1h, .max_findings = 2});
    EXPECT_EQ(report.health, Health::critical);
    EXPECT_EQ(report.critical, 2);
    EXPECT_EQ(report.warnings, 1);
    EXPECT_EQ(report.holds, 4);
    ASSERT_EQ(report.findings.size(), 2);
    EXPECT_EQ(report.findings[0].name, "c");
    EXPECT_EQ(report.findings[1].name, "b");

    const std::string text = caslock({"metrics", "--max-names", "1"}).out;
    EXPECT_TRUE(contains(text, "\ncaslock_locks 4\n"));
    EXPECT_TRUE(contains(text, "\ncaslock_lock_hold_age_seconds{name=\"c\"} 180"));
    EXPECT_TRUE(lacks(text, "name=\"b\""));
}

TEST_P(Summing, AHoldKeptAfterSuccessIsNotStuck) {
    ASSERT_TRUE(exits(caslock({"run", "--hold-on-success", "20h", "a", "true"}), 0));
    backdate("a", 10h);
    EXPECT_TRUE(exits(caslock({"check", "--held-longer", "1h"}), 0));
    EXPECT_EQ(caslock({"reap", "--held-longer", "1h"}).out, "");
    EXPECT_TRUE(is_held("a"));
}

TEST_P(Summing, PromtoolAcceptsTheMetrics) {
    const std::string lint = "set -o pipefail; caslock metrics | promtool check metrics";
    EXPECT_TRUE(exits(shell(lint), 0));
    const auto locks = client_.acquire_all({"a", "new\nline", "new\\nline", "\"}\\", "\x1b\u65e5"});
    const Process waiter = queue_for("a");
    EXPECT_TRUE(exits(shell(lint), 0));

    const std::string text = caslock({"metrics"}).out;
    for (const std::string series :
         {"caslock_holds{state=\"held\"} 5", "caslock_waiters 1",
          "caslock_lock_waiters{name=\"a\"} 1", R"(caslock_lock_holds{name="new\\nline"} 1)",
          R"(caslock_lock_holds{name="new\\\\nline"} 1)"}) {
        EXPECT_TRUE(contains(text, '\n' + series + '\n'));
    }
}

}  // namespace caslock::test
