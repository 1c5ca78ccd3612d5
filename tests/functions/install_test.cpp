// Installing and removing the functions, and who may call them.
#include "fixture.hpp"

#include "support/url.hpp"

namespace caslock::test {
namespace {

class Installing : public FunctionsTest {
protected:
    [[nodiscard]] std::string function_count() {
        return observer_(
            fmt::format("SELECT count(*) FROM pg_proc WHERE pronamespace = '{}'::regnamespace",
                        schema_.name()));
    }

    /// The URL of a new account that may only use the schema.
    std::string add_user() {
        auto url = Url::parse(direct_url_);
        url.user = users_.emplace_back(unique_name("u"));
        url.password = "secret";
        observer_.must(
            fmt::format("CREATE USER {0} PASSWORD 'secret'; GRANT USAGE ON SCHEMA {1} TO {0}",
                        url.user, schema_.name()));
        return url.str();
    }

    void TearDown() override {
        for (const auto& user : users_) {
            observer_(fmt::format("DROP OWNED BY {0} CASCADE; DROP USER {0}", user));
        }
    }

    std::vector<std::string> users_;
};
CASLOCK_TEST_ON(Installing, postgresql_servers());

TEST_P(Installing, AgainIsHarmlessUnderTraffic) {
    const auto count = function_count();
    mine_.must("BEGIN; SELECT get_lock('held'), is_used_lock('held')");
    std::atomic<int> installing = 2;
    in_parallel(4, [&](std::size_t thread) {
        auto client = connect();
        auto session = open();
        if (thread < 2) {
            for (int round = 0; round < 5; ++round) EXPECT_NO_THROW(install_functions(client));
            --installing;
        }
        while (installing > 0) {
            EXPECT_EQ(session("SELECT get_lock('a', 60), release_lock('a')"), "1|1");
            client.acquire("a").release();
            EXPECT_FALSE(client.try_acquire("held"));
        }
    });
    EXPECT_EQ(function_count(), count);
    EXPECT_EQ(other_("SELECT name FROM " + table_ + "_view"), "held");
    EXPECT_EQ(mine_("COMMIT; SELECT release_lock('held')"), "1");
}

TEST_P(Installing, KeepsOutAClientThatWasAlreadyRunning) {
    remove_functions(client_);
    auto running = connect();
    const auto lock = running.acquire("a");
    EXPECT_TRUE(Admin{running}.status("b").holds.empty());
    install_functions(client_);
    EXPECT_EQ(mine_("SELECT get_lock('a', 0), get_lock('b', 0)"), "0|1");
    EXPECT_FALSE(running.try_acquire("b"));
    EXPECT_EQ(Admin{running}.status("b").holds.size(), 1);
}

TEST_P(Installing, IsUndoneWholeButNotUnderASession) {
    auto running = connect();
    mine_.must("SELECT get_lock('a')");
    EXPECT_FALSE(running.try_acquire("a"));
    EXPECT_ERROR_SAYS(refused, "the session " + mine_.pid(), remove_functions(client_));
    EXPECT_FALSE(client_.try_acquire("a"));

    mine_.must("SELECT release_lock('a')");
    remove_functions(client_);
    remove_functions(client_);
    EXPECT_EQ(function_count(), "0");
    const auto lock = running.acquire("a");
    EXPECT_EQ(Admin{running}.status("a").holds.size(), 1);
    EXPECT_EQ(other_("SELECT name FROM " + table_ + "_view"), "a");
}

TEST_P(Installing, AnotherFlavourOrRemovingMisleadsNoCallThatIsUnderWay) {
    mine_.must("SELECT get_lock('a'), release_lock('a')");
    const auto across = [&](const std::string& script) {
        other_.must("BEGIN;" + script);
        auto answer = start(mine_, "SELECT get_lock('Job')");
        EXPECT_TRUE(is_blocked(mine_));
        other_.must("COMMIT");
        return answer.get();
    };
    EXPECT_TRUE(contains(across(install_functions_sql(table_, Flavour::opengauss)), "40001"));
    EXPECT_EQ(mine_("SELECT get_lock('Job')"), "1");
    EXPECT_EQ(other_("SELECT get_lock('Job', 0.01)"), "0");
    EXPECT_EQ(mine_("SELECT release_lock('Job')"), "1");

    EXPECT_TRUE(contains(across(remove_functions_sql(table_)), "does not exist"));
    EXPECT_EQ(advisory_locks_of(mine_), "0");
}

TEST_P(Installing, NeverReplacesOrRemovesAnothersFunction) {
    mine_.must(
        "CREATE OR REPLACE FUNCTION connection_id() RETURNS bigint LANGUAGE sql AS 'SELECT "
        "7::bigint'");
    EXPECT_ERROR_SAYS(refused, "connection_id() was not made by", install_functions(client_));
    remove_functions(client_);
    EXPECT_ERROR(refused, install_functions(client_));
    EXPECT_EQ(function_count(), "1");
    EXPECT_EQ(mine_("SELECT connection_id()"), "7");
}

TEST_P(Installing, NeverTakesOverThoseOfAnotherTable) {
    Client second{GetParam().url(), {.table = table_ + "_2"}};
    EXPECT_ERROR_SAYS(refused, "belong to the table " + table_name_, install_functions(second));
    EXPECT_ERROR(refused, remove_functions(second));
    mine_.must("SELECT get_lock('a')");
    EXPECT_TRUE(Admin{second}.status("a").holds.empty());
}

TEST_P(Installing, IsNeededAgainAfterTheTableWasDropped) {
    mine_.must("SELECT get_lock('a'), release_lock('a')");
    other_.must("DROP TABLE " + table_ + " CASCADE");
    const auto lock = client_.acquire("b");
    for (const auto* level : isolation_levels) {
        EXPECT_TRUE(
            contains(mine_(fmt::format("BEGIN ISOLATION LEVEL {}; SELECT get_lock('a')", level)),
                     "init --functions"));
        mine_.must("ROLLBACK");
    }
    install_functions(client_);
    EXPECT_EQ(mine_("SELECT get_lock('a', 0), get_lock('b', 0)"), "1|0");
    EXPECT_FALSE(client_.try_acquire("a"));
}

TEST_P(Installing, IsNeededAgainAfterTheTriggerWasDisabled) {
    for (int round = 0; round < 8; ++round) mine_.must("SELECT get_lock('a'), release_lock('a')");
    other_.must("ALTER TABLE " + table_ + " DISABLE TRIGGER USER");
    EXPECT_TRUE(contains(mine_("SELECT get_lock('a')"), "init --functions"));
    EXPECT_TRUE(
        contains(mine_("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT get_lock('a')"), "55000"));
    install_functions(client_);
    EXPECT_EQ(other_("SELECT get_lock('a', 0)"), "1");
    EXPECT_FALSE(client_.try_acquire("a"));
    mine_.must("ROLLBACK");
}

TEST_P(Installing, IsNotUndoneByCreatingATable) {
    Client typo{GetParam().url(), {.table = table_ + "_typo"}};
    EXPECT_ERROR_SAYS(table, "does not exist", remove_functions(typo));
    EXPECT_FALSE(Admin{typo}.table().exists);
}

TEST_P(Installing, NeedsOnlyTheOwnerAndCallingOnlyAClientsGrants) {
    const auto owner_url = add_user();
    const auto app_url = add_user();
    const ScratchSchema own{direct_url_};
    observer_.must(fmt::format("ALTER SCHEMA {} OWNER TO {}", own.name(), users_[0]));
    const auto table = own.name() + ".caslock_locks";
    Psql owner{owner_url};
    owner.must("ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
    Client owners{owner_url, {.table = table}};
    install_functions(owners);

    owner.must(fmt::format("GRANT USAGE ON SCHEMA {} TO {}", own.name(), users_[1]));
    Psql app{app_url, own.name()};
    EXPECT_TRUE(contains(app("SELECT get_lock('a', 0)"), "permission denied"));
    EXPECT_EQ(advisory_locks_of(app), "0");
    owner.must(fmt::format(
        "GRANT SELECT, INSERT, UPDATE ON {0} TO {1}; GRANT SELECT ON {0}_meta, {0}_view TO {1}",
        table, users_[1]));
    app.must("SET default_transaction_isolation = serializable");
    EXPECT_EQ(app("SELECT get_lock('a', 0)"), "1");
    Client apps{app_url, {.table = table}};
    EXPECT_FALSE(apps.try_acquire("a"));
    EXPECT_EQ(Admin{owners}.status("a").holds.size(), 1);
    EXPECT_ERROR_SAYS(refused, "connect as the owner", install_functions(apps));

    // A policy could hide a holder.
    owner.must("ALTER TABLE " + table + " ENABLE ROW LEVEL SECURITY");
    EXPECT_TRUE(contains(app("SELECT get_lock('b', 0)"), "row-level security"));
}

TEST_P(Installing, LeavesCallersNoWayToChangeWhatANameMeans) {
    const auto lock = client_.acquire("a");
    other_.must("SELECT get_lock('é')");
    const ScratchSchema fake{direct_url_};
    mine_.must(fmt::format(
        "CREATE TEMP TABLE {0} (LIKE {1}); SET search_path = pg_temp, {2}, pg_catalog;"
        "CREATE FUNCTION {2}.hashtext(text) RETURNS integer LANGUAGE sql AS 'SELECT 1';"
        "CREATE FUNCTION {2}.caslock_name(text) RETURNS text LANGUAGE sql AS 'SELECT ''z''::text';"
        "SET standard_conforming_strings = off; SET client_encoding = LATIN1",
        table_name_, table_, fake.name()));
    EXPECT_EQ(mine_(fmt::format("SELECT {0}.get_lock('a', 0), {0}.get_lock('\xc9', '0'), "
                                "{0}.get_lock('A' COLLATE \"POSIX\", 0), {0}.is_free_lock('a')",
                                schema_.name())),
              "0|0|0|0");
}

TEST_P(Installing, WorksInASchemaOfAnyName) {
    const auto name = fmt::format("\"{} $install$ $$ %s É\"", schema_.name());
    observer_.must("CREATE SCHEMA " + name);
    Client client{GetParam().url(), {.table = name + ".locks"}};
    install_functions(client);
    EXPECT_EQ(mine_("SELECT " + name + ".get_lock('a', 0)"), "1");
    EXPECT_FALSE(client.try_acquire("a"));
    observer_.must("DROP SCHEMA " + name + " CASCADE");
}

class WithoutPostgresql : public BackendTest {};
CASLOCK_TEST_ON(WithoutPostgresql, backends({"sqlite", "mariadb"}));

TEST_P(WithoutPostgresql, InstallingIsRefusedAndCreatesNothing) {
    Client client{url(), {.table = table()}};
    EXPECT_ERROR_SAYS(invalid, "for PostgreSQL", install_functions(client));
    EXPECT_FALSE(Admin{client}.table().exists);
}

}  // namespace
}  // namespace caslock::test
