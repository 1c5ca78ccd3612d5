// The command line: help, mistakes, and naming the database.
#include "fixture.hpp"
#include "support/url.hpp"

namespace caslock::test {

class Usage : public CliTest {};
CASLOCK_TEST_ON(Usage, backends({"sqlite"}));

TEST_P(Usage, TellsItsVersion) {
    EXPECT_EQ(caslock({"--version"}).out, fmt::format("caslock {}\n", version()));
}

TEST_P(Usage, HelpGivesAnExampleThatWorksForEachCommand) {
    const std::string general = caslock({"--help"}).out;
    std::string script = "set -e; echo true >report.sh; chmod +x report.sh\n";
    for (const std::string command : {"run", "acquire", "renew", "release", "list", "status",
                                      "revoke", "reap", "check", "metrics", "init", "schema"}) {
        const Outcome help = caslock({command, "--help"});
        ASSERT_TRUE(exits(help, 0, "Example:\n"));
        const std::string example = lines_of(help.out).back();
        EXPECT_TRUE(contains(example, "caslock " + command));
        EXPECT_TRUE(contains(general, example));
        script += example + '\n';
    }
    EXPECT_TRUE(exits(shell(script), 0));
}

TEST_P(Usage, AMistakeSaysWhatToTypeAndRunsNothing) {
    const std::vector<std::pair<std::string, std::string>> mistakes{
        {"", "COMMAND is missing"},
        {"rnu a touch ran", "did you mean run?"},
        {"lock a touch ran", "the commands are run, hold, acquire"},
        {"run --leas 5 a touch ran", "did you mean --lease?"},
        {"run --hold-on-sucess=5 a touch ran", "did you mean --hold-on-success?"},
        {"run -z a touch ran", "see caslock run --help"},
        {"-n run a touch ran", "it goes after run or hold or acquire"},
        {"run -- nice touch ran", "NAME is missing"},
        {"run a", "nothing to run"},
        {"run -o a touch ran", "leave it out"},
        {"run --no-fork a touch ran", "leave it out"},
        {"run -u a", "caslock release"},
        {"run -n 9", "caslock acquire"},
        {"9", "caslock acquire"},
        {"run a $(seq -f --also=%g 7709) touch ran", "at most 7709"},
        {"run a -c touch ran", "quote it"},
        {"run --lease soon a touch ran", "1h30m"},
        {"run --lease 500ms a touch ran", "1s"},
        {"run -w -1 a touch ran", "--wait"},
        {"run -E 256 a touch ran", "from 0 to 255"},
        {"run --limit 0 a touch ran", "from 1 to 1024"},
        {"run -x -s a touch ran", "drop one"},
        {"run --grace 20 a touch ran", "add --lease 40s"},
        {"run --on-loss=maybe a touch ran", "neither stop nor continue"},
        {"run -n --break-after 2 a touch ran", "give -w T"},
        {"run --break-min-age 2 a touch ran", "needs --break-after"},
        {"run '' touch ran", "empty"},
        {"run $'\\xff' touch ran", "UTF-8"},
        {"run --db postgre://127.0.0.1/x a touch ran", "postgresql://"},
        {"run --db locks.db a touch ran", "sqlite:PATH"},
        {"run --db= a touch ran", "sqlite:PATH"},
        {"run --local --db sqlite:x a touch ran", "only one of"},
        {"run --db-file missing a touch ran", "No such file"},
        {"run --table 'a;b' a touch ran", "a-z"},
        {"release a", "needs --token"},
        {"renew a --token abc", "not a whole number"},
        {"status a b", "one argument too many"},
        {"reap --retention 1s", "1m"},
        {"schema oracle", "sqlite, postgresql or mysql"},
    };
    for (const auto& [words, cure] : mistakes) {
        const Outcome outcome = shell("caslock " + words);
        EXPECT_TRUE(exits(outcome, 64, cure)) << words;
        EXPECT_EQ(outcome.out, "") << words;
    }
    EXPECT_FALSE(std::filesystem::exists(dir() / "ran"));
}

TEST_P(Usage, ANameMayReachItsLimitButNotPassIt) {
    const std::string longest(max_name_bytes, 'n');
    EXPECT_EQ(caslock({"run", longest, "printenv", "CASLOCK_NAME"}).out, longest + '\n');
    EXPECT_TRUE(exits(caslock({"run", "-n", longest + 'n', "true"}), 64, "1024"));
}

TEST_P(Usage, AlsoMayReachItsLimit) {
    EXPECT_EQ(
        shell("caslock run --lease 1h a $(seq -f --also=%g 7708) printenv CASLOCK_TOKENS | wc -w")
            .out,
        "7709\n");
}

TEST_P(Usage, NamesMayLookLikeFlagsOrCommands) {
    for (const std::string name : {"-n", "check", "--", "[a,b]", "++"}) {
        const Outcome outcome = caslock({"run", "--", name, "--", "printenv", "CASLOCK_NAME"});
        EXPECT_EQ(outcome.out, name + '\n') << outcome.err;
    }
}

TEST_P(Usage, TheCommandKeepsItsOwnArguments) {
    const std::string printed = "<-n><--><--help><--db=><><--note=>";
    for (const std::string before : {"run a", "run a --", "run --lease=5S a -n", "--local run a"}) {
        EXPECT_EQ(shell("caslock " + before + " printf '<%s>' -n -- --help --db= '' --note=").out,
                  printed)
            << before;
    }
    EXPECT_EQ(shell("caslock run a printf '<%s>' --note= '' --db= x").out, "<--note=><><--db=><x>");
}

TEST_P(Usage, AnEmptyValueDoesNotSwallowTheNextWord) {
    EXPECT_EQ(caslock({"run", "--note=", "a", "printenv", "CASLOCK_NAME"}).out, "a\n");
    EXPECT_TRUE(exits(caslock({"reap", "--prefix=", "--dry-run", "--json"}), 0, "run\":true"));
}

TEST_P(Usage, WithNoDatabaseItNamesTheWaysToGiveOne) {
    const Outcome outcome = shell("unset CASLOCK_URL; caslock run a touch ran");
    for (const std::string way : {"--db URL", "--db-file", "CASLOCK_URL", "--local"}) {
        EXPECT_TRUE(exits(outcome, 64, way));
    }
    EXPECT_FALSE(std::filesystem::exists(dir() / "ran"));
}

TEST_P(Usage, EachWayReachesTheSameLock) {
    const Lock lock = client_.acquire("a");
    write_file(dir() / "url", "\xef\xbb\xbf " + url() + "\r\n\n");
    write_file(dir() / "quoted", '"' + url() + "\"\n");
    for (const std::string& words :
         Command{"run --db-file quoted", "--db " + url() + " run", "run --db=" + url(),
                 "run --db SQLite:locks.db", "--db-file url run", "run --db-file <(cat url)"}) {
        EXPECT_TRUE(exits(shell("CASLOCK_URL=sqlite:other caslock " + words + " -n a true"), 1))
            << words;
    }
    EXPECT_TRUE(exits(caslock({"run", "--table", "other", "-n", "a", "true"}), 0));
    EXPECT_TRUE(exits(caslock({"list", "--db-file", "locks.db"}), 64, "--db sqlite:locks.db"));
}

TEST_P(Usage, LocalLocksAreTheSameUnderCron) {
    const Process holder = hold({"--local", "a"});
    EXPECT_TRUE(std::filesystem::exists(dir() / ".local/state/caslock/locks.db"));
    EXPECT_TRUE(exits(shell("XDG_STATE_HOME=$PWD/x caslock run --local -n a true"), 1));
}

TEST_P(Usage, AStrayUrlDoesNotShowItsPassword) {
    for (const std::string words :
         {"$U list", "list $U", "list --db-file $U", "list --table $U", "list --url=$U",
          "list --db-timeout $U", "list --json=$U", "run -E $U a true", "run a $U", "schema $U",
          "check $U", "list --db x$U", "list --db $U?nonsense=1"}) {
        for (const std::string stray : {"mysql://u:s3cret@127.0.0.1:1/db", "'password=s3cret x'"}) {
            const Outcome outcome = shell("IFS=; U=" + stray + "; caslock " + words);
            EXPECT_NE(outcome.status, 0) << words;
            EXPECT_TRUE(lacks(outcome.out + outcome.err, "s3cret")) << words;
        }
    }
}

TEST_P(Usage, OutputThatCannotBeWrittenIsAnError) {
    EXPECT_TRUE(exits(shell("caslock list >/dev/full"), 71, "cannot write the output"));
    EXPECT_TRUE(exits(shell("caslock acquire a >/dev/full"), 71, "cannot write the output"));
    EXPECT_FALSE(is_held("a")) << "nobody has its token";
}

class Passwords : public CliTest {};
CASLOCK_TEST_ON(Passwords, server_backends());

TEST_P(Passwords, AreInNoOutput) {
    const Outcome outcome = shell(
        "set -e; caslock init; caslock run -v a -- sh -c "
        "'caslock list; caslock status a --json; caslock check; caslock metrics'");
    Url given = Url::parse(url());
    EXPECT_TRUE(exits(outcome, 0, given.host));
    if (given.password.empty()) return;
    EXPECT_TRUE(lacks(outcome.out + outcome.err, given.password));

    given.password = "wr0ng";
    const Outcome refused = caslock({"run", "-v", "--db", given.str(), "a", "echo", "ran"});
    EXPECT_TRUE(exits(refused, 69));
    EXPECT_TRUE(lacks(refused.err, "wr0ng"));
    EXPECT_EQ(refused.out, "");
}

}  // namespace caslock::test
