// Commands that only look create nothing, and need no right to write.
#include "fixture.hpp"
#include "support/url.hpp"

#include <unistd.h>

namespace caslock::test {

class Looking : public CliTest {
protected:
    void expect_looks_to_work(const std::string& prefix) {
        EXPECT_TRUE(exits(shell(prefix + " check"), 0, "1 held"));
        EXPECT_TRUE(exits(shell(prefix + " list"), 0, "nightly"));
        EXPECT_TRUE(exits(shell(prefix + " status nightly"), 0, "detached"));
        EXPECT_TRUE(exits(shell(prefix + " metrics"), 0, "\ncaslock_table_exists 1\n"));
    }
};
CASLOCK_TEST_ON(Looking, all_backends());

TEST_P(Looking, AtAMissingTableCreatesNothingAndSaysSo) {
    for (const bool has_file : {false, true}) {
        EXPECT_TRUE(exits(caslock({"check"}), 3, "CASLOCK UNKNOWN"));
        EXPECT_TRUE(exits(caslock({"metrics"}), 0, "\ncaslock_table_exists 0\n"));
        for (const Command& words : {Command{"list"},
                                     {"list", "--json"},
                                     {"status", "a"},
                                     {"revoke", "a"},
                                     {"reap", "--dry-run"},
                                     {"reap", "-v"}}) {
            const Outcome outcome = caslock(words);
            EXPECT_EQ(outcome.status, 0) << words[0];
            EXPECT_TRUE(contains(outcome.err, table() + " does not exist")) << words[0];
            EXPECT_TRUE(lacks(outcome.out, "does not exist")) << words[0];
        }
        const Outcome in_cron = caslock({"reap"});
        EXPECT_EQ(in_cron.status, 0);
        EXPECT_EQ(in_cron.out + in_cron.err, "");
        EXPECT_TRUE(exits(caslock({"release", "a", "--token", "1"}), 75));
        EXPECT_TRUE(exits(caslock({"renew", "a", "--token", "1"}), 75));
        EXPECT_TRUE(exits(caslock({"status", "a"}), 0, ", at 20"));

        EXPECT_EQ(std::filesystem::is_empty(dir().path()), !has_file || backend().is_server());
        EXPECT_THROW(sql().execute("SELECT 1 FROM " + table()), std::exception);
    }
    if (!backend().is_server()) {
        EXPECT_EQ(std::filesystem::file_size(dir() / "locks.db"), 0);
    }
}

TEST_P(Looking, RepairsNothing) {
    ASSERT_TRUE(admin_.try_acquire_detached("nightly", {.lease = 1h}));
    sql().execute("DELETE FROM " + table() + "_meta");
    expect_looks_to_work("caslock");
    EXPECT_EQ(sql().number("SELECT count(*) FROM " + table() + "_meta"), 0);
}

class LookingAtAServer : public Looking {};
CASLOCK_TEST_ON(LookingAtAServer, server_backends());

TEST_P(LookingAtAServer, ShowsTheSchema) {
    const Lock lock = client_.acquire("a");
    const auto schema =
        backend().engine == Engine::postgresql ? "public" : Url::parse(url()).database;
    for (const Command& words : {Command{"list"}, {"status", "a"}, {"init"}}) {
        EXPECT_TRUE(exits(caslock(words), 0, "Table " + schema + "." + table() + " in "));
    }
    EXPECT_TRUE(exits(caslock({"status", "a", "--json"}), 0,
                      R"("table":")" + table() + R"(","schema":")" + schema + '"'));
    EXPECT_TRUE(exits(caslock({"run", "-n", "--table", schema + "." + table(), "a", "true"}), 1));
}

class LookingAtPostgresql : public Looking {};
CASLOCK_TEST_ON(LookingAtPostgresql, backends({"postgresql"}));

TEST_P(LookingAtPostgresql, WorksInAReadOnlySession) {
    ASSERT_TRUE(admin_.try_acquire_detached("nightly", {.lease = 1h}));
    auto twice = Url::parse(url());
    twice.host += ":" + twice.port + "," + twice.host;
    for (const auto& target : {url(), twice.str()}) {
        const auto command = "PGOPTIONS=--default_transaction_read_only=on caslock --db " + target;
        expect_looks_to_work(command);
        EXPECT_TRUE(exits(shell(command + " run -n -s nightly true"), 69, "read-only"));
    }
}

class LookingAtAFile : public Looking {
protected:
    /// The command as a user who may read the file and write its folder, but not write the file.
    std::string as_reader() {
        using std::filesystem::perms;
        std::filesystem::permissions(dir().path(), perms::all | perms::sticky_bit);
        std::filesystem::permissions(dir() / "locks.db", perms{0444});
        // That user may not reach the build folder, so it keeps the right to read anything.
        return ::geteuid() != 0 ? "caslock"
                                : "setpriv --reuid=nobody --regid=nogroup --clear-groups"
                                  " --inh-caps=+dac_read_search --ambient-caps=+dac_read_search " +
                                      built_path("bin/caslock");
    }
};
CASLOCK_TEST_ON(LookingAtAFile, backends({"sqlite"}));

TEST_P(LookingAtAFile, AsAnotherUserLeavesNoSideFiles) {
    ASSERT_TRUE(exits(caslock({"acquire", "--lease", "1h", "nightly"}), 0));
    expect_looks_to_work(as_reader());
    const Outcome refused = shell(as_reader() + " run -n other true");
    EXPECT_TRUE(exits(refused, 69, "may not write"));
    EXPECT_TRUE(lacks(refused.err, "UPDATE"));
    EXPECT_EQ(shell("ls").out, "locks.db\n");
}

TEST_P(LookingAtAFile, AsAnotherUserSeesWhatIsOnlyInTheLog) {
    ASSERT_TRUE(admin_.try_acquire_detached("nightly", {.lease = 1h}));
    expect_looks_to_work(as_reader());
}

TEST_P(LookingAtAFile, AsAnotherUserWorksWhileItsSideFilesComeAndGo) {
    ASSERT_TRUE(exits(caslock({"init"}), 0));
    const std::string reader = as_reader();
    std::filesystem::permissions(dir() / "locks.db", std::filesystem::perms{0644});
    const Outcome outcome = shell(
        "for i in $(seq 100); do caslock run -w 1m job true || echo run failed; done &"
        "for i in $(seq 100); do " +
        reader + " check; done; wait");
    EXPECT_TRUE(lacks(outcome.out, "UNKNOWN"));
    EXPECT_TRUE(lacks(outcome.out, "run failed"));
}

TEST_P(LookingAtAFile, ThatIsLocalCreatesNoFile) {
    EXPECT_TRUE(exits(caslock({"list", "--local"}), 0, "does not exist"));
    EXPECT_EQ(shell("find . -type f").out, "");
}

TEST_P(LookingAtAFile, InAMissingFolderSaysOnlyThat) {
    const Outcome outcome = caslock({"list", "--db", "sqlite:no/folder"});
    EXPECT_TRUE(exits(outcome, 69, "folder does not exist"));
    EXPECT_TRUE(lacks(outcome.err, "UPDATE"));
}

}  // namespace caslock::test
