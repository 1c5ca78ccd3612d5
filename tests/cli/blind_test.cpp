// Servers on which a command would otherwise say that all is well.
#include "../library/harness/user.hpp"
#include "fixture.hpp"
#include "support/server.hpp"

namespace caslock::test {

class HiddenRows : public CliTest {
protected:
    HiddenRows() {
        admin_.init();
        user_.allow(table());
        sql().execute(fmt::format("GRANT ALL ON {}_runs TO {}", table(), user_.name()));
    }

    /// In `statement`, {0} is the table and {1} the user.
    void change(const std::string& statement) {
        sql().execute(fmt::format(fmt::runtime(statement), table(), user_.name()));
    }

    Outcome as_user(const std::string& words) const {
        return shell(fmt::format("CASLOCK_URL='{}' caslock {}", user_.url(), words));
    }

    User user_{backend(), url()};
};
CASLOCK_TEST_ON(HiddenRows, backends({"postgresql", "pgbouncer"}));

TEST_P(HiddenRows, AreAnErrorInEveryCommand) {
    const Lock lock = client_.acquire("a");
    change("ALTER TABLE {0} ENABLE ROW LEVEL SECURITY");
    EXPECT_TRUE(exits(as_user("check"), 3, "row-level security"));
    for (const std::string words : {"status a", "list", "revoke a", "metrics", "reap", "history a",
                                    "run -n a true", "acquire -n b"}) {
        EXPECT_TRUE(exits(as_user(words), 69, "row-level security")) << words;
    }
    EXPECT_TRUE(exits(caslock({"list"}), 0, lock.owner())) << "the table's owner sees every row";
}

TEST_P(HiddenRows, AreRuledOutOnlyByPoliciesThatAllowAll) {
    const Lock lock = client_.acquire("a");
    change("ALTER TABLE {0} ENABLE ROW LEVEL SECURITY");
    change("CREATE POLICY some_rows ON {0} USING (name <> 'a')");
    change("CREATE POLICY another_user ON {0} TO CURRENT_USER USING (true)");
    EXPECT_TRUE(exits(as_user("list"), 69, "USING (true)"));

    change("CREATE POLICY reading ON {0} FOR SELECT TO {1} USING (true)");
    EXPECT_TRUE(exits(as_user("list"), 0, lock.owner()));
    EXPECT_TRUE(exits(as_user("revoke a"), 69, "row-level security"));

    change("CREATE POLICY writing ON {0} USING (true)");
    EXPECT_TRUE(exits(as_user("run -n a true"), 1));
    EXPECT_TRUE(exits(as_user("run -n b true"), 0));

    change("CREATE POLICY narrow ON {0} AS RESTRICTIVE USING (name <> 'a')");
    EXPECT_TRUE(exits(as_user("list"), 69, "row-level security"));
    change("DROP POLICY reading ON {0}");  // Or the user could not be dropped.
}

TEST_P(HiddenRows, OfTheTableOfRunsAreAnErrorButStopNoLock) {
    EXPECT_TRUE(exits(as_user("run --record a true"), 0));
    change("ALTER TABLE {0}_runs ENABLE ROW LEVEL SECURITY");
    const auto cause = table() + "_runs from this user";
    EXPECT_TRUE(exits(as_user("history a"), 69, cause));
    EXPECT_TRUE(exits(as_user("check --succeeded-within 1h a"), 3, cause));
    EXPECT_TRUE(exits(as_user("metrics"), 69, cause));
    EXPECT_TRUE(exits(as_user("run -n a true"), 0));
}

TEST_P(HiddenRows, AreNoticedByAClientThatIsConnected) {
    Client modest{user_.url(), {.table = table()}};
    EXPECT_TRUE(Admin{modest}.status("a").holds.empty());
    change("ALTER TABLE {0} ENABLE ROW LEVEL SECURITY");
    const auto is_refused = [&] {
        try {
            static_cast<void>(Admin{modest}.status("a"));
            return false;
        } catch (const Error& error) {
            return static_cast<bool>(contains(error.what(), "row-level security"));
        }
    };
    EXPECT_TRUE(eventually(is_refused, 10s));
}

class UnsyncedServer : public CliTest {};
CASLOCK_TEST_ON(UnsyncedServer, backends({"postgresql", "mariadb"}));

TEST_P(UnsyncedServer, IsWarnedOfOnceByEveryCommand) {
    const std::string setting =
        backend().engine == Engine::postgresql ? "fsync" : "innodb_flush_log_at_trx_commit";
    const Server server{backend().server, {"--" + setting + "=0"}};
    for (const std::string words : {"init", "run a true", "run --record a true", "hold a < <(:)",
                                    "list", "check", "acquire b", "revoke b", "reap"}) {
        const Outcome outcome =
            shell(fmt::format("CASLOCK_URL={} caslock {}", server.url(), words));
        EXPECT_TRUE(exits(outcome, 0, setting)) << words;
        EXPECT_EQ(outcome.err.find(setting), outcome.err.rfind(setting)) << words;
    }
    EXPECT_EQ(caslock({"run", "a", "true"}).err, "");
}

}  // namespace caslock::test
