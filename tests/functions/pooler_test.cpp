// The functions behind PgBouncer, which is safe only in session mode.
#include "fixture.hpp"

#include "support/server.hpp"
#include "support/url.hpp"

#include <caslock/doctor.hpp>

namespace caslock::test {
namespace {

class BehindAPooler : public testing::TestWithParam<Backend> {};
CASLOCK_TEST_ON(BehindAPooler, backends({"pgbouncer"}));

TEST_P(BehindAPooler, InTransactionModeInstallingDoctorAndTheFunctionsRefuse) {
    const Server pooler{"pgbouncer"};
    Client pooled{pooler.url(), {.connections = 2, .timeout = max_timeout}};
    EXPECT_ERROR_SAYS(refused, "session mode", install_functions(pooled));
    const auto named = with_parameter(pooler.url(), "application_name=app");
    Psql first{named};
    Psql second{named};
    EXPECT_TRUE(contains(first("SELECT get_lock('a', 0)"), "does not exist"));

    first.must(install_functions_sql());
    EXPECT_EQ(first("SELECT get_lock('a', 0)"), "1");
    EXPECT_TRUE(contains(second("SELECT get_lock('a', 0)"), "a pooler may have lent it"));
    EXPECT_EQ(first("SELECT get_lock('a', 0)"), "1");
    // It keeps that session busy, so the first client gets another.
    EXPECT_EQ(second("BEGIN; SELECT get_lock('b', 0)"), "1");
    for (const std::string call :
         {"get_lock('c', 0)", "release_lock('a')", "release_all_locks()"}) {
        EXPECT_TRUE(contains(first("SELECT " + call), "a pooler has moved this client"));
    }
    second.must("COMMIT");
    EXPECT_TRUE(contains(second("SELECT get_lock('a', 0)"), "55000"));
    EXPECT_TRUE(contains(first("SELECT get_lock('b', 0)"), "55000"));

    const auto report = doctor(pooler.url(), {.timeout = max_timeout});
    EXPECT_EQ(report.health, Health::critical);
    EXPECT_EQ(report.findings.at(0).check, DoctorCheck::pooler);
}

TEST_P(BehindAPooler, InSessionModeAllWorks) {
    const Server pooler{"pgbouncer", {"pool_mode=session"}};
    Client pooled{pooler.url(), {.connections = 2, .timeout = max_timeout}};
    install_functions(pooled);
    const auto report = doctor(pooler.url(), {.timeout = max_timeout});
    EXPECT_TRUE(report.pooler);
    EXPECT_EQ(report.health, Health::ok);
    for (const auto& url : {pooler.url(), with_parameter(pooler.url(), "application_name=app")}) {
        Psql first{url};
        Psql second{url};
        EXPECT_EQ(first("SELECT get_lock('a', 60)"), "1");
        EXPECT_EQ(second("SELECT get_lock('a', 0)"), "0");
        EXPECT_EQ(first("SELECT get_lock('a', 0)"), "1");
    }
}

class Renaming : public FunctionsTest {};
CASLOCK_TEST_ON(Renaming, postgresql_servers());

TEST_P(Renaming, ASessionLosesOnlyTheReentryOfWhatItHolds) {
    mine_.must("BEGIN; SELECT get_lock('a'); ROLLBACK");
    EXPECT_EQ(mine_("SELECT get_lock('a')"), "1");
    mine_.must("SET application_name = '" + std::string(63, 'x') + "'");
    EXPECT_EQ(mine_("SELECT get_lock('b'), get_lock('b')"), "1|1");
    EXPECT_TRUE(contains(mine_("SELECT get_lock('a')"), "keep that name"));
    EXPECT_EQ(mine_("SELECT release_lock('a'), release_lock('a')"), "1|1");
    EXPECT_EQ(mine_("SELECT get_lock('a'), get_lock('a'), get_lock('b')"), "1|1|1");
}

TEST_P(Renaming, ASessionThatLoggedInWithANameIsLeftAlone) {
    Psql named{with_parameter(direct_url_, "application_name=app"), schema_.name()};
    EXPECT_EQ(named("SELECT get_lock('a'); SHOW application_name"), "app");
    EXPECT_EQ(named("SET application_name = job; SELECT get_lock('a'); SHOW application_name"),
              "job");
}

}  // namespace
}  // namespace caslock::test
