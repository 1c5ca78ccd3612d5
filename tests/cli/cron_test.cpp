// run --once-per and --record, and the commands that read the record.
#include "fixture.hpp"

#include <caslock/text.hpp>

#include <nlohmann/json.hpp>

#include <csignal>

namespace caslock::test {

class Cron : public CliTest {
protected:
    /// A daily period whose start is half a day away, so that no test crosses it.
    [[nodiscard]] Command daily(Command rest) {
        const auto far = format_time(status("job").now + 12h).substr(11, 5);
        rest.insert(rest.begin(), {"--once-per", "1d", "--period-start", far});
        return rest;
    }

    Outcome run_daily(const std::string& script, Command flags = {}) {
        Command command = daily(std::move(flags));
        command.insert(command.begin(), "run");
        command.insert(command.end(), {"job", "-c", script});
        return caslock(command);
    }

    [[nodiscard]] nlohmann::json runs() {
        return nlohmann::json::parse(caslock({"history", "--json", "job"}).out)["runs"];
    }
};
CASLOCK_TEST_ON(Cron, all_backends());

TEST_P(Cron, AJobIsTriedUntilItSucceedsAndThenNoMore) {
    EXPECT_TRUE(exits(run_daily("echo first; exit 3"), 3, "first"));
    EXPECT_TRUE(exits(run_daily("echo second"), 0, "second"));
    const Outcome late = run_daily("echo third");
    EXPECT_EQ(late.status, 0);
    EXPECT_EQ(late.out + late.err, "");
    EXPECT_TRUE(exits(run_daily("exit 4", {"-v"}), 0, "add --rerun"));
    EXPECT_TRUE(exits(run_daily("exit 5", {"--rerun"}), 5));
    EXPECT_TRUE(exits(caslock({"check"}), 0, "OK - 0 held"));
    EXPECT_TRUE(exits(caslock({"list"}), 0, "No lock is held"));
    EXPECT_TRUE(exits(caslock({"list", "--all"}), 0, "job:once-per"));
    EXPECT_TRUE(exits(caslock({"status", "job"}), 0, "revoke \"job:once-per\""));
    EXPECT_TRUE(exits(caslock({"revoke", "job:once-per"}), 0, "the hold has ended"));
    EXPECT_TRUE(exits(caslock({"check", "--held-longer", "1ms"}), 0, "OK"));
    EXPECT_TRUE(exits(run_daily("exit 6"), 6));
    // So a clock that is set back does not take it for a hold.
    EXPECT_EQ(status("job:once-per").holds.at(0).expires_at, Time{});
    EXPECT_TRUE(exits(run_daily("echo again"), 0, "again"));
    EXPECT_EQ(run_daily("echo third").out, "");
}

TEST_P(Cron, AHostThatWaitsLeavesAfterASuccess) {
    Process first = hold(daily({"job"}));
    const Process second = queue_for("job", daily({}));
    EXPECT_TRUE(exits(run_daily("true", {"-n", "-E", "9"}), 9));
    first.close_input();
    EXPECT_TRUE(exits(first, 0));
    EXPECT_TRUE(exits(second, 0));
    EXPECT_EQ(second.out(), "");
}

TEST_P(Cron, TheRecordHasEveryOutcome) {
    const Command within{"check", "--succeeded-within", "1h", "job"};
    EXPECT_TRUE(exits(caslock({"run", "--record", "job", "-c", "exit 3"}), 3));
    EXPECT_TRUE(exits(caslock(within), 2, "CASLOCK CRITICAL"));
    EXPECT_TRUE(exits(caslock({"run", "--record", "job", "true"}), 0));

    Process revoked = hold({"--record", "--lease", "15", "job"});
    EXPECT_EQ(runs()[0]["outcome"], "running");
    admin_.revoke("job");
    ASSERT_TRUE(revoked.prints(heard(SIGTERM)));
    revoked.close_input();
    EXPECT_TRUE(exits(revoked, 75));

    Process killed = hold({"--record", "--lease", "1h", "job"});
    killed.signal(SIGKILL);
    ASSERT_TRUE(eventually([&] { return contains(killed.out(), heard(SIGTERM)); }));
    killed.close_input();
    ASSERT_TRUE(eventually([&] {
        const auto last = runs()[0];
        return last["outcome"] == "crashed" && last["duration_seconds"].is_number();
    }));

    const auto all = runs();
    ASSERT_EQ(all.size(), 4);
    EXPECT_EQ(all[1]["outcome"], "lost");
    EXPECT_EQ(all[2]["outcome"], "succeeded");
    EXPECT_EQ(all[3]["outcome"], "failed");
    EXPECT_EQ(all[3]["exit_code"], 3);
    EXPECT_EQ(all[3]["host"], lines_of(run({"uname", "-n"}).out).at(0));
    EXPECT_EQ(lines_of(caslock({"history", "job"}).out).size(), 6);
    EXPECT_TRUE(exits(caslock({"status", "job"}), 0, "crashed"));
    EXPECT_EQ(nlohmann::json::parse(caslock({"status", "--json", "job"}).out)["last_run"], all[0]);
    EXPECT_TRUE(exits(caslock(within), 0, "CASLOCK OK"));
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1ms", "job"}), 2));
    EXPECT_TRUE(
        exits(caslock({"metrics"}), 0, "caslock_last_success_timestamp_seconds{name=\"job\"} 1"));
}

TEST_P(Cron, AJobRunsThoughItCannotBeRecorded) {
    sql().execute("CREATE TABLE " + table() + "_runs (other INTEGER)");
    const Outcome outcome = run_daily("echo worked", {"--record"});
    EXPECT_TRUE(exits(outcome, 0, "worked"));
    EXPECT_TRUE(contains(outcome.err, "could not record"));
    EXPECT_EQ(run_daily("echo again").out, "");
    EXPECT_TRUE(exits(caslock({"status", "job"}), 0, "free"));
}

class CronOnSqlite : public Cron {};
CASLOCK_TEST_ON(CronOnSqlite, backends({"sqlite"}));

TEST_P(CronOnSqlite, NoRetryForbidsASecondStart) {
    EXPECT_TRUE(exits(run_daily("exit 3", {"--no-retry"}), 3));
    EXPECT_TRUE(exits(run_daily("exit 4", {"--no-retry"}), 0));
}

TEST_P(CronOnSqlite, ARerunCountsForNoPeriod) {
    EXPECT_TRUE(exits(run_daily("true", {"--rerun"}), 0));
    EXPECT_TRUE(exits(run_daily("exit 3"), 3));
}

TEST_P(CronOnSqlite, AJobThatWasStoppedHasNotSucceeded) {
    Process stopped = hold(daily({"--lease", "15", "job"}));
    admin_.revoke("job");
    ASSERT_TRUE(stopped.prints(heard(SIGTERM)));
    stopped.close_input();
    EXPECT_TRUE(exits(stopped, 75));
    EXPECT_TRUE(exits(run_daily("exit 3"), 3));
}

TEST_P(CronOnSqlite, AJobThatNeverRanIsCritical) {
    admin_.init();
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1h", "a|b"}), 2, "a\\x7cb"));
    EXPECT_TRUE(exits(caslock({"history", "job"}), 0, "No run"));
    EXPECT_TRUE(runs().empty());
}

TEST_P(CronOnSqlite, RunsPerHostArePointedOut) {
    EXPECT_TRUE(exits(run_daily("true", {"--record", "--per-host"}), 0));
    EXPECT_TRUE(exits(caslock({"history", "job"}), 0, "--per-host"));
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1w", "job"}), 2, "--per-host"));
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1w", "--per-host", "job"}), 0));
}

TEST_P(CronOnSqlite, TheManualsLineRunsOnce) {
    write_file(dir() / "url", url() + '\n');
    const std::string line = fmt::format(
        "unset CASLOCK_URL; eval $(sed -n 's,^30 3 .* root "
        "\\(.*\\)/etc/caslock/\\(.*\\)/opt/report.sh,"
        "\\1\\2echo report,p' '{}')",
        source_path("docs/cron.md"));
    EXPECT_TRUE(exits(shell(line), 0, "report"));
    EXPECT_EQ(admin_.history("nightly").runs.size(), 1);
    EXPECT_EQ(status("nightly:once-per").holds.size(), 1);
}

TEST_P(CronOnSqlite, BadFlagsNameTheirCure) {
    const std::map<std::string, std::string> cures{
        {"--once-per 7m", "divide"},
        {"--once-per 1M", "months"},
        {"--once-per 1w --period-start Sun 03:30", "quote"},
        {"--once-per 1d --time-zone Berlin", "Europe/Berlin"},
        {"--once-per 1d --time-zone=", "is empty"},
        {"--once-per 1d --period-start 25:00", "25:00"},
        {"--once-per 1d --hold-on-success 20h", "drop those"},
        {"--once-per 1d -s", "drop one"},
        {"--no-retry", "need --once-per"}};
    for (const auto& [flags, cure] : cures) {
        EXPECT_TRUE(exits(shell("caslock run " + flags + " job true"), 64, cure)) << flags;
    }
    EXPECT_TRUE(exits(caslock({"check", "job"}), 3, "go together"));
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1h"}), 3, "go together"));
    EXPECT_TRUE(exits(caslock({"check", "--succeeded-within", "1h", "-c", "1h", "job"}), 3,
                      "second check"));
}

}  // namespace caslock::test
