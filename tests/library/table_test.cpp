// The table's creation, its format, and the privileges that it needs.
#include "harness/network.hpp"
#include "harness/user.hpp"

#include <sstream>

namespace caslock::test {
namespace {

class TableSetUp : public LibraryTest {
protected:
    std::int64_t format() { return sql().number("SELECT format FROM " + table() + "_meta"); }
};
CASLOCK_TEST_ON(TableSetUp, all_backends());

TEST_P(TableSetUp, ThatWasCutShortIsFinished) {
    const auto lock = client().acquire("job");
    for (const auto* undo : {"DELETE FROM ", "DROP TABLE "}) {
        sql().execute(undo + table() + "_meta");
        EXPECT_FALSE(connect().try_acquire("job"));
        EXPECT_EQ(format(), 1);
    }
}

TEST_P(TableSetUp, ADroppedTableIsMadeAgainAndItsLocksAreLost) {
    const auto lock = client().acquire("job");
    sql().execute("DROP VIEW IF EXISTS " + table() + "_view");
    sql().execute("DROP TABLE " + table());
    EXPECT_ERROR(lost, lock.renew());
    EXPECT_GT(client().acquire("job").token(), lock.token());
}

TEST_P(TableSetUp, ANewerFormatIsRefusedAndLeftAlone) {
    admin().init();
    sql().execute("UPDATE " + table() + "_meta SET format = 2");
    EXPECT_ERROR_SAYS(table, "upgrade", client().try_acquire("job", {.wait = 1h}));
    EXPECT_ERROR_SAYS(table, "format 2", Admin{client()}.init());
    EXPECT_ERROR(table, Admin{client()}.reap());
    EXPECT_EQ(format(), 2);
    EXPECT_EQ(row_count(), 0);
}

TEST_P(TableSetUp, AnotherTableOfThatNameIsRefusedAndLeftAlone) {
    sql().execute("CREATE TABLE " + table() + " (name varchar(20) PRIMARY KEY, price integer)");
    sql().execute("INSERT INTO " + table() + " VALUES ('job', 7)");
    auto confused = connect({.timeout = 20s});
    const auto start = LeaseClock::now();
    EXPECT_ERROR_SAYS(table, table(), confused.try_acquire("job"));
    EXPECT_LT(since(start), 20s);
    EXPECT_EQ(sql().number("SELECT sum(price) FROM " + table()), 7);
}

TEST_P(TableSetUp, TheLongestNameWorksInAnyLetterCase) {
    auto name = table();
    name.resize(48, 'x');
    Client small_letters{url(), {.table = name, .timeout = max_timeout}};
    name.back() = 'X';
    Client capitals{url(), {.table = name, .timeout = max_timeout}};
    const auto lock = small_letters.acquire("job");
    EXPECT_FALSE(capitals.try_acquire("job"));
}

class WholeSchema : public TableSetUp {
protected:
    std::int64_t rows_in_view() {
        return sql().number("SELECT count(*) FROM " + table() + "_view");
    }
};
CASLOCK_TEST_ON(WholeSchema, complete_backends());

TEST_P(WholeSchema, InitIsHarmlessAndRestoresAMissingView) {
    const auto lock = client().acquire("job");
    admin().init();
    sql().execute("DROP VIEW " + table() + "_view");
    EXPECT_FALSE(connect().try_acquire("job"));
    admin().init();
    EXPECT_EQ(rows_in_view(), 1);
    EXPECT_EQ(format(), 1);
    EXPECT_NO_THROW(lock.renew());
}

class PrintedSchema : public WholeSchema {};
CASLOCK_TEST_ON(PrintedSchema, backends({"sqlite", "postgresql", "pgbouncer", "mariadb", "mysql"}));

TEST_P(PrintedSchema, IsAllThatIsNeeded) {
    const auto dialect = url().substr(0, url().find(':'));
    std::istringstream lines{schema(dialect, table())};
    std::string statement;
    for (std::string line; std::getline(lines, line);) {
        if (line.find("--") == std::string::npos) statement += line + '\n';
        if (line.ends_with(';')) sql().execute(std::exchange(statement, {}));
    }
    auto modest = connect({.create_table = false});
    const auto lock = modest.acquire("job");
    EXPECT_EQ(rows_in_view(), 1);
}

class Privileges : public NetworkTest {};
CASLOCK_TEST_ON(Privileges, server_backends());

TEST_P(Privileges, WithTheTablePresentNoDdlIsSent) {
    const auto ddl = watch_for(proxy(), "CREATE");
    auto far = connect_far();
    far.acquire("job").release();
    if (backend().complete) Admin{far}.init();  // Elsewhere it tries to make the view.
    Admin{far}.reap();
    EXPECT_FALSE(*ddl);
    Client other{proxy().url(), {.table = table() + "_other", .timeout = max_timeout}};
    Admin{other}.init();
    EXPECT_TRUE(*ddl);
}

TEST_P(Privileges, SelectInsertUpdateAndDeleteAreEnough) {
    User user{backend(), url()};
    user.allow(table());
    add_idle_rows("idle", 2);
    auto modest = connect_to(user.url());
    auto holder = client().acquire("job");
    Pending waiter{modest, "job", {.mode = Mode::shared}};
    ASSERT_TRUE(has_waiters("job", 1));
    holder.release();
    waiter.lock().renew();
    in_parallel(12, [&](std::size_t thread) { modest.acquire(std::to_string(thread)).release(); });
    EXPECT_EQ(Admin{modest}.reap().deleted, 2);
}

TEST_P(Privileges, SelectAloneShowsLocksAndTakesNone) {
    User user{backend(), url()};
    user.allow(table(), "SELECT");
    const auto lock = client().acquire("job");
    auto watcher = connect_to(user.url());
    EXPECT_EQ(Admin{watcher}.status("job").holds.size(), 1);
    EXPECT_ERROR_SAYS(refused, "UPDATE", watcher.try_acquire("other", {.wait = 1h}));
}

}  // namespace
}  // namespace caslock::test
