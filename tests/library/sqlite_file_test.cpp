// SQLite's file: its path, its journal, and its fate.
#include "harness/fixture.hpp"

#include <sys/stat.h>

#include <csignal>

namespace caslock::test {
namespace {

class SqliteFile : public LibraryTest {};
CASLOCK_TEST_ON(SqliteFile, backends({"sqlite"}));

TEST_P(SqliteFile, ThatWeCreateIsInWalMode) {
    admin().init();
    EXPECT_EQ(sql().text("PRAGMA journal_mode"), "wal");
}

TEST_P(SqliteFile, OfAnApplicationKeepsItsJournal) {
    sql().execute("CREATE TABLE orders (id integer)");
    in_parallel(4, [&](std::size_t) { connect().acquire("job").release(); });
    EXPECT_EQ(Sql{url()}.text("PRAGMA journal_mode"), "delete");
}

TEST_P(SqliteFile, ThatIsLockedDoesNotCostAClosingClientAWaitForEachHold) {
    admin().init();
    auto holder = connect({.timeout = 2s});
    std::vector<Lock> locks;
    while (locks.size() < 3'000) {
        locks.push_back(holder.acquire(std::to_string(locks.size()), {.lease = 1h}));
    }
    sql().execute("BEGIN IMMEDIATE");
    const auto start = LeaseClock::now();
    holder.close();
    EXPECT_LT(since(start), patience / 2);
    sql().execute("ROLLBACK");
}

TEST_P(SqliteFile, MayHaveAnyName) {
    for (const std::string name : {"a b", "a'b\"c", "a%20b", "a#b", "a=b;c", "é😀"}) {
        auto named = connect_to("sqlite:" + dir() / name);
        EXPECT_TRUE(named.try_acquire("job"));
        EXPECT_EQ(named.database(), "sqlite:" + dir() / name);
        EXPECT_TRUE(std::filesystem::exists(dir() / name)) << name;
    }
}

TEST_P(SqliteFile, IsTheSameByEverySpelling) {
    const auto lock = client().acquire("job");
    const auto path = dir() / "locks.db";
    std::filesystem::create_symlink(path, dir() / "link");
    for (const auto& spelling :
         {"SQLite:" + path, "sqlite://" + path, " sqlite:" + path + "\r\n",
          "sqlite:" + dir() / "link", "sqlite+pysqlite:///" + path, "jdbc:sqlite:" + path,
          "sqlite3:" + path + "?pool=5&timeout=5000"}) {
        EXPECT_FALSE(connect_to(spelling).try_acquire("job")) << spelling;
    }
    Worker relative{"sqlite:locks.db", table(), {.directory = dir().path()}};
    EXPECT_EQ(relative.ask("try job"), "busy");
}

TEST_P(SqliteFile, ThatCannotBeOpenedIsRefusedAndLeftAlone) {
    const std::string letter(200, 'x');
    write_file(dir() / "letter", letter);
    for (const auto* name : {"letter", "no/folder", "."}) {
        EXPECT_ERROR_SAYS(refused, name,
                          connect_to("sqlite:" + dir() / name).try_acquire("job", {.wait = 1h}));
    }
    EXPECT_EQ(read_file(dir() / "letter"), letter);
}

TEST_P(SqliteFile, ThatIsDeletedTakesItsLocksAlong) {
    const auto lock = client().acquire("job");
    for (const std::string suffix : {"", "-wal", "-shm"})
        std::filesystem::remove(dir() / "locks.db" + suffix);
    const auto next = rival().try_acquire("job").value();
    EXPECT_ERROR(lost, lock.renew());
    EXPECT_FALSE(client().try_acquire("job"));
}

TEST_P(SqliteFile, ThatIsDeletedIsNoticedWithNoRenewal) {
    for (const bool forks : {false, true}) {
        const auto lock = client().acquire("job", {.lease = 1h, .renewal = Renewal::manual});
        // A fork closes the connections.
        if (forks) std::ignore = Process::fork([] { return 0; }).wait();
        for (const std::string suffix : {"", "-wal", "-shm"})
            std::filesystem::remove(dir() / "locks.db" + suffix);
        EXPECT_TRUE(becomes_lost(lock));
    }
}

TEST_P(SqliteFile, WhoseSideFilesAreDeletedKeepsItsHolds) {
    for (const auto& suffixes : {Names{"-wal", "-shm"}, Names{"-wal"}, Names{"-shm"}}) {
        SCOPED_TRACE(testing::PrintToString(suffixes));
        const auto path = dir() / unique_name("f");
        Worker first{"sqlite:" + path, table()};
        Worker idle{"sqlite:" + path, table()};
        first.hold("job lease=1h");
        EXPECT_TRUE(idle.ask("detach deploy").starts_with("granted"));
        // It cannot notice anything before the newcomer has come.
        first.pause();
        for (const auto& suffix : suffixes) std::filesystem::remove(path + suffix);
        EXPECT_ERROR_SAYS(unavailable, "-wal",
                          connect_to("sqlite:" + path, {.timeout = a_while}).try_acquire("job"));

        first.signal(SIGCONT);
        auto second = connect_to("sqlite:" + path);
        EXPECT_FALSE(second.try_acquire("job"));
        EXPECT_FALSE(second.try_acquire("deploy"));
        EXPECT_EQ(first.ask("release job"), "ok");
        EXPECT_TRUE(second.try_acquire("job"));
    }
}

TEST_P(SqliteFile, WhoseSideFilesAnotherProgramHasReplacedLosesItsHolds) {
    const auto path = dir() / "locks.db";
    admin().init();
    rival().close();
    auto first = spawn();
    first.hold("job lease=1h");
    first.pause();
    for (const auto* suffix : {"-wal", "-shm"}) std::filesystem::remove(path + suffix);
    sql().execute("CREATE TABLE orders (id integer)");
    first.signal(SIGCONT);
    EXPECT_TRUE(eventually([&] { return first.ask("held job") == "no"; }));
    EXPECT_EQ(sql().text("PRAGMA integrity_check"), "ok");
    EXPECT_EQ(sql().number("SELECT count(*) FROM orders"), 0);
}

TEST_P(SqliteFile, GetsItsModeFromTheUmask) {
    const auto before = ::umask(002);
    const auto lock = client().acquire("job");
    ::umask(before);
    for (const std::string suffix : {"", "-wal", "-shm"}) {
        EXPECT_EQ(std::filesystem::status(dir() / "locks.db" + suffix).permissions(),
                  std::filesystem::perms{0664});
    }
}

TEST_P(SqliteFile, ThatBlocksACallDoesNotBlockAFork) {
    sql().execute("CREATE TABLE orders (id integer)");
    admin().init();
    const Recorder recorder;
    auto blocked = connect({.observer = recorder.observer()});
    sql().execute("BEGIN EXCLUSIVE");
    Pending request{blocked, "job"};
    EXPECT_FALSE(request.ends_within(a_while));
    const auto start = LeaseClock::now();
    EXPECT_EQ(Process::fork([] { return 0; }).wait(), 0);
    EXPECT_LT(since(start), max_timeout / 3);
    sql().execute("COMMIT");
    EXPECT_TRUE(request.result());
    EXPECT_EQ(recorder.count(EventKind::retried), 0);
}

TEST_P(SqliteFile, KeptLockedForLongerThanTheTimeoutIsRiddenOutByAWait) {
    admin().init();
    const Recorder recorder;
    auto hasty = connect({.timeout = 200ms, .observer = recorder.observer()});
    sql().execute("BEGIN IMMEDIATE");
    Pending waiter{hasty, "new", {.wait = 1h}};
    recorder.await(EventKind::retried);
    sql().execute("COMMIT");
    EXPECT_TRUE(waiter.result());
}

TEST_P(SqliteFile, KeptLockedByAnotherWriterIsUnavailableAndNotBusy) {
    admin().init();
    sql().execute("BEGIN IMMEDIATE");
    EXPECT_ERROR_SAYS(unavailable, "transaction", connect({.timeout = 200ms}).try_acquire("job"));
    sql().execute("COMMIT");
    EXPECT_TRUE(is_free("job"));
}

}  // namespace
}  // namespace caslock::test
