// doctor(): a sound database passes, and each check can fail.
#include "harness/own_server.hpp"
#include "harness/user.hpp"
#include "support/closed_port.hpp"
#include "support/url.hpp"

#include <caslock/doctor.hpp>

#include <cstring>

namespace caslock::test {
namespace {

testing::AssertionResult finds(const DoctorReport& report, Health health, DoctorCheck check,
                               std::string_view cure) {
    auto failure = testing::AssertionFailure();
    for (const auto& finding : report.findings) {
        if (finding.check == check && finding.health == health && report.health >= health &&
            finding.cure.find(cure) != std::string::npos) {
            return testing::AssertionSuccess();
        }
        failure << '\n'
                << to_string(finding.check) << ": " << finding.message << "; " << finding.cure;
    }
    return failure;
}

class Doctor : public LibraryTest {
protected:
    DoctorReport examine(const std::string& other_url = "") const {
        return doctor(other_url.empty() ? url() : other_url,
                      {.table = table(), .timeout = max_timeout});
    }

    /// Makes the table as an administrator might, who changed the first `from` of the DDL.
    void create_with(const std::string& from, const std::string& to) {
        constexpr std::array dialects{"sqlite", "postgresql", "mysql"};
        auto ddl = schema(dialects.at(static_cast<std::size_t>(backend().engine)), table());
        ddl.replace(ddl.find(from), from.size(), to);
        const auto start = ddl.find("CREATE TABLE");
        sql().execute(ddl.substr(start, ddl.find(";\n") - start));
    }
};
CASLOCK_TEST_ON(Doctor, all_backends());

TEST_P(Doctor, FindsASoundDatabaseFitAndLeavesNothingBehind) {
    const auto lock = client().acquire("job");
    const auto report = examine();
    // That one depends on the system's SQLite.
    for (const auto& finding : report.findings) {
        EXPECT_EQ(finding.check, DoctorCheck::wal_reset_bug) << finding.message;
    }
    EXPECT_EQ(report.health, report.findings.empty() ? Health::ok : Health::warning);
    EXPECT_EQ(report.database, client().database());
    EXPECT_EQ(report.table.name, admin().table().name);
    EXPECT_NE(report.engine.find_first_of("123456789"), std::string::npos) << report.engine;
    EXPECT_EQ(report.plain, backend().plain);
    EXPECT_EQ(report.lacking.empty(), backend().complete);
    EXPECT_EQ(report.pooler, backend().name == "pgbouncer");
    EXPECT_EQ(row_count(), 1);
    EXPECT_TRUE(lock.held());
}

TEST_P(Doctor, FindsATableThatIsNoLockTable) {
    sql().execute("CREATE TABLE " + table() + " (n INT PRIMARY KEY)");
    EXPECT_TRUE(finds(examine(), Health::critical, DoctorCheck::table, "choose another table"));
}

class DoctorOnAServer : public Doctor {};
CASLOCK_TEST_ON(DoctorOnAServer, backends({"postgresql", "mariadb"}));

TEST_P(DoctorOnAServer, FindsATableWithNoKey) {
    create_with(" PRIMARY KEY", "");
    // MariaDB's tuned statements name the key.
    const auto report = examine(with_parameter(url(), "dialect=plain"));
    EXPECT_TRUE(finds(report, Health::critical, DoctorCheck::race, "a new table"));
}

TEST_P(DoctorOnAServer, FindsNamesThatAreNotComparedAsBytes) {
    if (backend().engine == Engine::mysql) {
        create_with("VARBINARY(1024)",
                    "VARCHAR(1024) CHARACTER SET utf8mb3 COLLATE utf8mb3_general_ci");
    } else {
        create_with("\"C\"", "\"en-x-icu\"");
    }
    EXPECT_TRUE(finds(examine(), Health::critical, DoctorCheck::names, "a new table"));
}

TEST_P(DoctorOnAServer, FindsAHostThatIsDown) {
    const ClosedPort closed;
    auto down = Url::parse(url());
    down.port = std::to_string(closed.number());
    const auto report = examine(joined_hosts({down.str(), url()}));
    EXPECT_TRUE(finds(report, Health::warning, DoctorCheck::host, "out of the URL"));
    EXPECT_EQ(report.findings.size(), 1);
    EXPECT_ERROR(unavailable, doctor(down.str(), {.timeout = 1s}));
}

TEST_P(DoctorOnAServer, HasNoResultWithTooFewConnections) {
    admin().init();
    User user{backend(), url()};
    user.allow(table());
    sql().execute("ALTER USER " + user.name() +
                  (backend().engine == Engine::mysql ? " WITH MAX_USER_CONNECTIONS 2"
                                                     : " CONNECTION LIMIT 2"));
    EXPECT_ERROR(unavailable, doctor(user.url(), {.table = table(), .timeout = 2s}));
}

TEST_P(DoctorOnAServer, FindsASecondTableInAnotherSchema) {
    admin().init();
    const auto first = admin().table().name;
    const auto other = unique_name("s");
    sql().execute("CREATE SCHEMA " + other);
    Client second{url(), {.table = other + '.' + table(), .timeout = max_timeout}};
    Admin{second}.init();

    const auto report = doctor(url(), {.table = first, .timeout = max_timeout});
    EXPECT_TRUE(finds(report, Health::warning, DoctorCheck::second_table, "same schema"));
    const bool postgresql = backend().engine == Engine::postgresql;
    if (postgresql) {
        EXPECT_TRUE(finds(examine(), Health::critical, DoctorCheck::table, "--table SCHEMA.NAME"));
    }
    sql().execute("DROP SCHEMA " + other + (postgresql ? " CASCADE" : ""));
}

class DoctorOnPostgresql : public Doctor {};
CASLOCK_TEST_ON(DoctorOnPostgresql, backends({"postgresql"}));

TEST_P(DoctorOnPostgresql, FindsAClockThatStands) {
    const auto own = unique_name("s");
    sql().execute("CREATE SCHEMA " + own);
    sql().execute("CREATE FUNCTION " + own +
                  ".statement_timestamp() RETURNS timestamptz LANGUAGE sql"
                  " AS 'SELECT pg_postmaster_start_time()'");
    const auto report =
        doctor(with_parameter(url(), "options=-csearch_path%3D" + own + ",pg_catalog"),
               {.table = table(), .timeout = 5s});
    EXPECT_TRUE(finds(report, Health::critical, DoctorCheck::clock, "real time"));
    sql().execute("DROP SCHEMA " + own + " CASCADE");
}

TEST_P(DoctorOnPostgresql, FindsAnUnloggedTable) {
    admin().init();
    sql().execute("ALTER TABLE " + table() + " SET UNLOGGED");
    EXPECT_TRUE(finds(examine(), Health::warning, DoctorCheck::unsynced_commits, "SET LOGGED"));
}

class DoctorOnAFile : public Doctor {};
CASLOCK_TEST_ON(DoctorOnAFile, backends({"sqlite"}));

TEST_P(DoctorOnAFile, FindsTheWalResetBugOnlyInWalMode) {
    const auto version = sql().text("SELECT sqlite_version()");
    const auto at_least = [&](const char* fixed) {
        return strverscmp(version.c_str(), fixed) >= 0;
    };
    const bool fixed = at_least("3.51.3") || (at_least("3.50.7") && !at_least("3.51")) ||
                       (at_least("3.44.6") && !at_least("3.45"));
    const auto report = examine();
    EXPECT_EQ(static_cast<bool>(finds(report, Health::warning, DoctorCheck::wal_reset_bug,
                                      "journal_mode = DELETE")),
              !fixed);

    const auto other = "sqlite:" + dir() / "journal.db";
    Sql{other}.execute("CREATE TABLE earlier (n)");
    EXPECT_EQ(examine(other).health, Health::ok);
}

TEST_P(DoctorOnAFile, FindsAFeatureThatFails) {
    admin().init();
    sql().execute(
        fmt::format("CREATE TRIGGER no_claims BEFORE UPDATE ON {} WHEN NEW.claims <> ''"
                    " BEGIN SELECT RAISE(IGNORE); END",
                    table()));
    const auto report = doctor(url(), {.table = table(), .timeout = 1s});
    EXPECT_TRUE(finds(report, Health::critical, DoctorCheck::features, "dialect=plain"));
}

class DoctorOnServers : public OwnServerTest {
protected:
    static DoctorReport examine(const std::string& url) {
        return doctor(url, {.timeout = max_timeout});
    }
};
CASLOCK_TEST_ON(DoctorOnServers, backends({"postgresql", "mariadb"}));

TEST_P(DoctorOnServers, FindsUnsyncedCommitsAndAsynchronousReplication) {
    const Server primary{GetParam().server, on_postgresql()
                                                ? Names{"--fsync=off"}
                                                : Names{"--innodb-flush-log-at-trx-commit=2",
                                                        "--log-bin=log", "--server-id=2"}};
    const auto second = on_postgresql() ? std::make_unique<Server>(primary, Names{})
                                        : std::make_unique<Server>("mariadb");
    Sql sql{primary.url()};
    if (!on_postgresql()) {
        const auto source = Url::parse(primary.url());
        Sql replica{second->url()};
        replica.execute(
            fmt::format("CHANGE MASTER TO MASTER_HOST = '{}', MASTER_PORT = {},"
                        " MASTER_USER = '{}', MASTER_PASSWORD = '{}'",
                        source.host, source.port, source.user, source.password));
        replica.execute("START SLAVE");
    }
    ASSERT_TRUE(eventually([&] {
        return sql.number(on_postgresql() ? "SELECT count(*) FROM pg_stat_replication"
                                          : "SELECT count(*) FROM information_schema.processlist"
                                            " WHERE command = 'Binlog Dump'") == 1;
    }));

    const auto report = examine(primary.url());
    EXPECT_EQ(report.health, Health::warning);
    EXPECT_TRUE(finds(report, Health::warning, DoctorCheck::unsynced_commits,
                      on_postgresql() ? "fsync = on" : "innodb_flush_log_at_trx_commit = 1"));
    EXPECT_TRUE(
        finds(report, Health::warning, DoctorCheck::asynchronous_replication,
              on_postgresql() ? "synchronous_standby_names" : "rpl_semi_sync_master_enabled"));
    if (on_postgresql()) return;
    EXPECT_TRUE(finds(report, Health::warning, DoctorCheck::unsynced_commits, "sync_binlog = 1"));

    sql.execute("SET GLOBAL rpl_semi_sync_master_enabled = 1, rpl_semi_sync_master_timeout = 100");
    const auto half_done = examine(primary.url());
    EXPECT_TRUE(finds(half_done, Health::warning, DoctorCheck::semi_synchronous_timeout,
                      "rpl_semi_sync_master_timeout"));
    EXPECT_TRUE(finds(half_done, Health::warning, DoctorCheck::asynchronous_replication,
                      "rpl_semi_sync_slave_enabled"));
    EXPECT_TRUE(finds(doctor(second->url(), {.table = "of_the_replica", .timeout = max_timeout}),
                      Health::warning, DoctorCheck::asynchronous_replication, "set read_only"));
}

TEST_P(DoctorOnServers, FindsHostsThatDoNotShareTheirLocks) {
    const Server one{GetParam().server};
    const Server two{GetParam().server};
    Sql{two.url()}.execute(fmt::format("ALTER USER caslock {} '{}'",
                                       on_postgresql() ? "PASSWORD" : "IDENTIFIED BY",
                                       Url::parse(one.url()).password));
    const auto both = joined_hosts({one.url(), two.url()});
    EXPECT_ERROR_SAYS(refused, "both take writes", examine(both));
}

TEST(DoctorInMemory, FindsItFit) { EXPECT_EQ(doctor("memory:doctor").health, Health::ok); }

}  // namespace
}  // namespace caslock::test
