// The command beside the functions.
#include "fixture.hpp"

#include <nlohmann/json.hpp>

namespace caslock::test {
namespace {

class WithTheCommand : public FunctionsTest {};
CASLOCK_TEST_ON(WithTheCommand, postgresql_routes());

TEST_P(WithTheCommand, EveryWayOfLookingShowsTheSession) {
    mine_.must("SELECT get_lock('job')");
    const auto owner = "sql-session:" + mine_.pid();
    const auto busy = caslock({"run", "-n", "-v", "job", "true"});
    EXPECT_EQ(busy.status, 1);
    EXPECT_TRUE(contains(busy.err, owner));
    EXPECT_TRUE(contains(caslock({"list"}).out, owner));
    const auto status = nlohmann::json::parse(caslock({"status", "--json", "job"}).out);
    EXPECT_EQ(status["held"], true);
    EXPECT_EQ(status["holds"][0]["sql_session"], std::stoi(mine_.pid()));
    const auto check = caslock({"check", "--held-longer", "1ms"});
    EXPECT_EQ(check.status, 2);
    EXPECT_TRUE(contains(check.out, owner));
    EXPECT_TRUE(contains(caslock({"metrics"}).out, "caslock_lock_holds{name=\"job\"} 1"));
    if (!GetParam().plain) {
        EXPECT_EQ(other_("SELECT name, owner, state FROM " + table_ + "_view"),
                  "job|" + owner + "|held");
    }

    const auto revoke = caslock({"revoke", "job"});
    EXPECT_EQ(revoke.status, 69);
    EXPECT_TRUE(contains(revoke.err, "SELECT pg_terminate_backend(" + mine_.pid() + ")"));
}

TEST_P(WithTheCommand, InstallsAndRemoves) {
    EXPECT_EQ(
        caslock({"init", "--db", direct_url_, "--functions", "--flavour", "openGauss"}).status, 0);
    EXPECT_EQ(caslock({"init"}).status, 0);
    EXPECT_EQ(mine_("SELECT get_lock(NULL)"), "NULL");
    EXPECT_EQ(caslock({"init", "--remove-functions"}).status, 0);
    EXPECT_TRUE(contains(mine_("SELECT get_lock('a')"), "does not exist"));
    for (const auto& words : std::vector<Command>{{"init", "--flavour", "mysql"},
                                                  {"init", "--functions", "--flavour", "oracle"},
                                                  {"init", "--functions", "--remove-functions"},
                                                  {"schema", "mysql", "--functions"}}) {
        EXPECT_EQ(caslock(words).status, 64);
    }
}

class Printed : public FunctionsTest {};
CASLOCK_TEST_ON(Printed, backends({"postgresql"}));

TEST_P(Printed, SqlInstallsAndRemovesWithinAMigration) {
    const ScratchSchema fresh{direct_url_};
    Psql session{direct_url_, fresh.name() + ", public"};
    const auto* const settings =
        "SELECT current_setting('search_path'), current_setting('lock_timeout')";
    const auto before = session.must(settings);
    const auto script = [&](const char* flag) {
        return caslock({"schema", "postgresql", flag, "--table", table_name_}).out;
    };
    session.must("BEGIN;" + script("--functions") + script("--functions"));
    EXPECT_EQ(session(settings), before);
    EXPECT_EQ(session("COMMIT; SELECT get_lock('A')"), "1");
    EXPECT_EQ(session("SELECT name FROM " + table_name_ + "_view"), "a");
    EXPECT_EQ(
        caslock({"run", "-n", "--table", fresh.name() + '.' + table_name_, "a", "true"}).status, 1);
    session.must("SELECT release_lock('a');" + script("--remove-functions"));
    EXPECT_TRUE(contains(session("SELECT get_lock('a')"), "does not exist"));
}

}  // namespace
}  // namespace caslock::test
