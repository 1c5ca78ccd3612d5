// The lease routines, as an application calls them beside the library.
#include "routines_fixture.hpp"

#include <caslock/functions.hpp>

#include <future>

namespace caslock::test {
namespace {

using Owners = std::vector<std::string>;

class Routines : public RoutinesTest {};
CASLOCK_TEST_ON(Routines, servers_with_routines());

TEST_P(Routines, GrantRenewAndRelease) {
    const auto token = caller_.try_acquire("job", "a");
    ASSERT_TRUE(is_token(token)) << token;
    EXPECT_EQ(caller_.try_acquire("job", "a"), token);
    EXPECT_EQ(caller_.acquire("job", "a"), token);
    EXPECT_EQ(caller_.try_acquire("job", "b"), "NULL");
    EXPECT_TRUE(is_token(caller_.try_acquire("Job", "b")));
    EXPECT_TRUE(is_token(caller_.try_acquire("job ", "b")));
    EXPECT_FALSE(client_.try_acquire("job"));
    EXPECT_EQ(admin_.status("job").holds.at(0).owner, "a");
    EXPECT_EQ(waiting("job"), Owners{});
    EXPECT_TRUE(
        is_error(caller_.call("try_acquire", "'job', 'a', 'other', 1000"), "22023", "same id"));

    EXPECT_EQ(caller_.renew("job", "a"), "1");
    EXPECT_EQ(caller_.renew("job", "A"), "0");
    EXPECT_EQ(caller_.release("job", "b"), "0");
    EXPECT_EQ(caller_.release("job", "a"), "1");
    EXPECT_EQ(caller_.release("job", "a"), "0");
    EXPECT_EQ(caller_.renew("job", "a"), "0");

    auto lock = client_.acquire("job");
    EXPECT_GT(lock.token(), std::stoll(token));
    EXPECT_EQ(caller_.try_acquire("job", "c"), "NULL");
    lock.release();
    EXPECT_GT(std::stoll(caller_.try_acquire("job", "a")), lock.token());
}

TEST_P(Routines, ShareTheQueueWithTheLibrary) {
    ASSERT_TRUE(is_token(caller_.acquire("job", "holder")));
    EXPECT_EQ(caller_.acquire("job", "first"), "NULL");
    auto second = std::async(std::launch::async, [&] { return client_.acquire("job"); });
    EXPECT_TRUE(eventually([&] { return waiting("job").size() == 2; }));
    EXPECT_EQ(caller_.acquire("job", "leaves"), "NULL");
    EXPECT_EQ(caller_.acquire("job", "third"), "NULL");
    EXPECT_EQ(caller_.release("job", "leaves"), "0");
    EXPECT_EQ(caller_.acquire("job", "first"), "NULL");
    EXPECT_EQ(waiting("job").size(), 3);
    EXPECT_EQ(waiting("job").front(), "first");

    EXPECT_EQ(caller_.release("job", "holder"), "1");
    EXPECT_TRUE(is_token(caller_.acquire("job", "first")));
    EXPECT_EQ(caller_.release("job", "first"), "1");
    auto lock = second.get();
    EXPECT_EQ(caller_.acquire("job", "third"), "NULL");
    lock.release();
    EXPECT_TRUE(is_token(caller_.acquire("job", "third")));
}

TEST_P(Routines, GetPastADeadHolderAndDeadWaitersByThemselves) {
    ASSERT_TRUE(is_token(caller_.acquire("job", "dead")));
    EXPECT_EQ(caller_.acquire("job", "dead waiter"), "NULL");
    EXPECT_EQ(caller_.acquire("job", "alive"), "NULL");
    EXPECT_EQ(caller_.call("keep_for", "'job', 'dead', 0"), "1");
    age("job", 2h);
    EXPECT_TRUE(is_token(caller_.acquire("job", "alive")));
    EXPECT_EQ(waiting("job"), Owners{});
    EXPECT_EQ(caller_.renew("job", "dead"), "0");
    EXPECT_EQ(caller_.release("job", "dead"), "0");
    EXPECT_EQ(caller_.renew("job", "alive"), "1");
}

TEST_P(Routines, DropTheWaitersOfOneDeadClientInOneTurn) {
    ASSERT_TRUE(is_token(caller_.acquire("job", "holder")));
    for (int each = 0; each < 20; ++each)
        EXPECT_EQ(caller_.acquire("job", fmt::format("dead|{}", each)), "NULL");
    EXPECT_EQ(caller_.acquire("job", "alive|1"), "NULL");
    EXPECT_EQ(waiting("job").size(), 21);
    EXPECT_EQ(caller_.release("job", "holder"), "1");
    age("job", rules::turn);
    EXPECT_TRUE(is_token(caller_.acquire("job", "alive|1")));
}

TEST_P(Routines, GiveTheHeadItsTurnThoughOthersComeAndGo) {
    ASSERT_TRUE(is_token(caller_.acquire("job", "holder")));
    EXPECT_EQ(caller_.acquire("job", "dead"), "NULL");
    const auto began = std::chrono::steady_clock::now();
    EXPECT_EQ(caller_.release("job", "holder"), "1");
    EXPECT_TRUE(eventually(
        [&] {
            return is_token(caller_.acquire("job", "impatient")) ||
                   caller_.release("job", "impatient") != "0";
        },
        rules::waiter_lease - 5s));
    EXPECT_GE(std::chrono::steady_clock::now() - began, rules::turn);
}

TEST_P(Routines, RespectSharedHoldersMinimumHoldsAndRevocation) {
    auto reader = client_.acquire("shared", {.mode = Mode::shared, .note = R"(},{"i":"x)"});
    EXPECT_EQ(caller_.acquire("shared", "writer"), "NULL");
    EXPECT_FALSE(client_.try_acquire("shared", {.mode = Mode::shared}));
    reader.release();
    EXPECT_TRUE(is_token(caller_.acquire("shared", "writer")));

    client_.acquire("kept", {.min_hold = 1h}).release();
    EXPECT_EQ(caller_.try_acquire("kept", "a"), "NULL");
    age("kept", 2h);
    EXPECT_TRUE(is_token(caller_.try_acquire("kept", "a")));
    EXPECT_EQ(caller_.call("keep_for", "'kept', 'a', 600000"), "1");
    EXPECT_EQ(caller_.release("kept", "a"), "1");
    EXPECT_EQ(caller_.try_acquire("kept", "a"), "NULL");
    EXPECT_EQ(admin_.status("kept").holds.at(0).state, HoldState::min_hold);

    ASSERT_TRUE(is_token(caller_.try_acquire("job", "a")));
    EXPECT_EQ(admin_.revoke("job").size(), 1);
    EXPECT_EQ(caller_.renew("job", "a"), "0");
    EXPECT_EQ(caller_.try_acquire("job", "a"), "NULL");
    EXPECT_EQ(caller_.try_acquire("job", "b"), "NULL");
    EXPECT_EQ(caller_.release("job", "a"), "0");
    EXPECT_TRUE(is_token(caller_.try_acquire("job", "b")));
    age("job", 2h);
    EXPECT_EQ(admin_.reap({.prefix = "job"}).freed, 1);
}

TEST_P(Routines, RefuseWhatARollbackWouldUndo) {
    ASSERT_TRUE(is_token(caller_.try_acquire("held", "a")));
    const auto in_transaction = [&](auto call) {
        caller_("BEGIN");
        const auto answer = call();
        caller_("ROLLBACK");
        return is_error(answer, "25001", "autocommit");
    };
    EXPECT_TRUE(in_transaction([&] { return caller_.try_acquire("job", "a"); }));
    EXPECT_TRUE(in_transaction([&] { return caller_.acquire("job", "a"); }));
    EXPECT_TRUE(in_transaction([&] { return caller_.renew("held", "a"); }));
    if (is_postgresql()) {
        const auto all = "BEGIN; SELECT " + schema_ + ".caslock_acquire('job', 'a', 'a', 60000)";
        EXPECT_TRUE(is_error(caller_(all), "25001"));
        caller_("ROLLBACK");
    } else {
        caller_("SET autocommit = 0");
        EXPECT_TRUE(is_error(caller_.acquire("job", "a"), "25001"));
        caller_("SET autocommit = 1, timestamp = 2000000000");
        EXPECT_TRUE(is_error(caller_.acquire("held", "b"), "55000", "clock"));
        caller_("SET timestamp = DEFAULT");
    }
    EXPECT_TRUE(admin_.status("job").holds.empty());
}

TEST_P(Routines, NameABadArgumentAndTakeEachLimit) {
    const auto text = [&](std::size_t bytes) {
        return caller_.literal(std::string(bytes - 2, 'x') + "é");
    };
    const auto ask = [&](const std::string& name, const std::string& id, const std::string& owner,
                         std::string_view lease) {
        return caller_.call("acquire", fmt::format("{}, {}, {}, {}", name, id, owner, lease));
    };
    EXPECT_TRUE(is_token(ask(text(1024), text(1024), text(255), "315360000000")));
    EXPECT_EQ(ask(text(1024), "'b'", caller_.literal(std::string(255, '\1')), "1000"), "NULL");
    EXPECT_EQ(waiting(std::string(1022, 'x') + "é"), Owners{std::string(255, '\1')});
    for (const std::string bad : {"NULL", "''"}) {
        EXPECT_TRUE(is_error(ask(bad, "'a'", "'a'", "1000"), "22023", "name must"));
        EXPECT_TRUE(is_error(ask("'n'", bad, "'a'", "1000"), "22023", "id must"));
        EXPECT_TRUE(is_error(ask("'n'", "'a'", bad, "1000"), "22023", "owner must"));
    }
    EXPECT_TRUE(is_error(ask(text(1025), "'a'", "'a'", "1000"), "22023", "name must"));
    EXPECT_TRUE(is_error(ask("'n'", text(1025), "'a'", "1000"), "22023", "id must"));
    EXPECT_TRUE(is_error(ask("'n'", "'a'", text(256), "1000"), "22023", "owner must"));
    EXPECT_TRUE(is_error(ask("'n'", "'a'", "'{a}'", "1000"), "22023", "owner must"));
    for (const auto* lease : {"NULL", "999", "-1", "315360000001", "9223372036854775807"})
        EXPECT_TRUE(is_error(ask("'n'", "'a'", "'a'", lease), "22023", "lease_ms must"));
    EXPECT_TRUE(is_error(caller_.call("keep_for", "'n', 'a', -1"), "22023", "hold_ms must"));
    if (!is_postgresql()) {
        EXPECT_TRUE(is_error(caller_.acquire({"a\0b", 3}, "a"), "22023", "NUL"));
        EXPECT_TRUE(is_error(ask("'n'", "'a'", "X'EDA080'", "1000"), ""));
        EXPECT_TRUE(is_token(caller_.acquire("한", "한")));
        caller_("SET sql_mode = ''");
        EXPECT_TRUE(is_token(ask("'binary'", "X'11FF01'", "'a'", "3600000")));
        EXPECT_EQ(ask("'binary'", "X'11FE01'", "'a'", "3600000"), "NULL");
    }

    for (const auto* claims :
         {"junk", R"([{"i":"cut short","l":0,)", R"([{"i":"a","l":0,"s":"held"}])"}) {
        caller_(fmt::format("UPDATE {} SET claims = '{}', expires_at = 0", table_, claims));
        EXPECT_TRUE(is_error(ask(text(1024), "'c'", "'c'", "1000"), "XX001", "damaged"));
    }
}

TEST_P(Routines, KeepAFullQueueAndClearItOfTheDead) {
    const auto store = store::open(url_, options(), {.log = [](auto, const auto&) {}});
    const auto fill = [&](const std::string& name, Duration left) {
        caller_.acquire(name, "holder");
        const auto seen = store->read_one(name, store::Access::write, {detail::now() + 30s});
        auto row = seen.row;
        while (rules::enqueue(row, seen.now, {.id = fmt::format("{:_<15}", row.queue.size())},
                              rules::IfBusy::queue))
            row.queue.back().expires_at = seen.now + left;
        EXPECT_TRUE(store->write_one({name, rules::edits::swap(seen.row.version, row)},
                                     {detail::now() + 30s}));
        EXPECT_EQ(caller_.acquire(name, "last"), "NULL");
    };
    fill("full", 1h);
    EXPECT_EQ(waiting("full").size(), max_queue_length);
    EXPECT_NE(waiting("full").back(), "last");
    fill("dead", -1min);
    EXPECT_EQ(waiting("dead"), Owners{"last"});
}

TEST_P(Routines, FenceKeepsTheLockUntilTheCommitOrRaises) {
    const auto accounts = schema_ + ".accounts";
    caller_("CREATE TABLE " + accounts + " (id int PRIMARY KEY)");
    ASSERT_TRUE(is_token(caller_.try_acquire("job", "a")));
    EXPECT_TRUE(is_error(caller_.fence("job", "a"), "25000", "open transaction"));

    auto other = connect();
    if (!is_postgresql()) other("SET innodb_lock_wait_timeout = 1000");
    caller_("BEGIN");
    EXPECT_EQ(caller_.fence("job", "a"), "1");
    EXPECT_EQ(other.acquire("job", "b"), "NULL");
    EXPECT_TRUE(is_error(other.release("job", "a"), "55P03", "try again"));
    EXPECT_TRUE(is_token(other.try_acquire("another", "b")));
    caller_("COMMIT");

    admin_.revoke("job");
    for (const std::string name : {"job", "has no row", ""}) {
        caller_("BEGIN");
        EXPECT_EQ(caller_("INSERT INTO " + accounts + " VALUES (1)"), "");
        EXPECT_TRUE(is_error(caller_.fence(name, "a"), name.empty() ? "22023" : "CL001"));
        caller_("COMMIT");
        EXPECT_EQ(caller_("SELECT count(*) FROM " + accounts), "0");
    }
}

TEST_P(Routines, FenceRefusesASnapshotFromBeforeTheGrant) {
    auto other = connect();
    client_.acquire("used").release();
    for (const auto* name : {"used", "new"}) {
        caller_(is_postgresql() ? "BEGIN ISOLATION LEVEL REPEATABLE READ"
                                : "START TRANSACTION WITH CONSISTENT SNAPSHOT");
        caller_("SELECT count(*) FROM " + table_);
        ASSERT_TRUE(is_token(other.try_acquire(name, "a")));
        EXPECT_TRUE(is_error(caller_.fence(name, "a"), "40001"));
        caller_("ROLLBACK");
    }
}

TEST_P(Routines, LoseNoUpdateInACrowd) {
    std::atomic<int> inside = 0;
    std::atomic<long long> last = 0;
    const auto work = [&](int who) {
        auto own = connect();
        for (int round = 0; round < 15; ++round) {
            const auto id = fmt::format("{}-{}", who, round);
            std::string answer;
            ASSERT_TRUE(eventually([&] {
                answer = who == 0 ? own.try_acquire("job", id) : own.acquire("job", id);
                return answer != "NULL";
            }));
            ASSERT_TRUE(is_token(answer)) << answer;
            EXPECT_EQ(++inside, 1);
            EXPECT_LT(last.exchange(std::stoll(answer)), std::stoll(answer));
            --inside;
            EXPECT_TRUE(eventually([&] { return own.release("job", id) == "1"; }));
        }
    };
    std::vector<std::jthread> crowd;
    crowd.reserve(4);
    for (int who = 0; who < 4; ++who) crowd.emplace_back(work, who);
}

TEST_P(Routines, CloseNoCycleThroughAnOwnerThatThreadsShare) {
    auto session = client_.session();
    const auto held = session.acquire("b");
    ASSERT_TRUE(is_token(caller_.call("acquire", "'a', 'one', 'billing', 3600000")));
    EXPECT_EQ(caller_.call("acquire", "'b', 'two', 'billing', 3600000"), "NULL");
    EXPECT_FALSE(session.try_acquire("a", {.wait = 1500ms}));
}

class RoutinesBesideSessions : public RoutinesTest {};
CASLOCK_TEST_ON(RoutinesBesideSessions, backends({"postgresql"}));

TEST_P(RoutinesBesideSessions, WaitInTheQueueForASessionsLock) {
    install_functions(client_);
    Psql session{url_, schema_};
    session.must("SELECT get_lock('job', 0)");
    EXPECT_EQ(caller_.try_acquire("job", "a"), "NULL");
    EXPECT_EQ(caller_.acquire("job", "a"), "NULL");
    age("job", 1h);
    EXPECT_EQ(caller_.acquire("job", "a"), "NULL");
    EXPECT_EQ(waiting("job"), Owners{"a"});
    session.must("SELECT release_lock('job')");
    EXPECT_TRUE(is_token(caller_.acquire("job", "a")));
    EXPECT_EQ(session("SELECT get_lock('job', 0)"), "0");
}

TEST_P(RoutinesBesideSessions, MakeAGrantDurableAndLeaveAReleaseSoUnlessTold) {
    const auto commit_of = [&](std::string_view call) {
        return caller_(fmt::format(
            "SELECT current_setting('synchronous_commit') FROM {}.caslock_{}", schema_, call));
    };
    EXPECT_EQ(commit_of("release('job', 'a')"), "on");
    EXPECT_EQ(commit_of("release('job', 'a', false)"), "off");
    caller_("SET synchronous_commit = off");
    EXPECT_EQ(commit_of("try_acquire('job', 'a', 'a', 60000)"), "on");
    EXPECT_EQ(commit_of("renew('job', 'a', 60000)"), "on");
    EXPECT_EQ(caller_("SHOW synchronous_commit"), "off");
    caller_("SET default_transaction_read_only = on");
    EXPECT_TRUE(is_error(caller_.renew("job", "a"), "25006"));
    caller_("RESET default_transaction_read_only");
}

}  // namespace
}  // namespace caslock::test
