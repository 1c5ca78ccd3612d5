// The results of docs/get-lock.md, among sessions that do not wait.
#include "fixture.hpp"
#include "support/url.hpp"

#include "support/server.hpp"

#include <caslock/once.hpp>

#include <libpq-fe.h>
#include <utf8proc.h>

namespace caslock::test {
namespace {

constexpr std::array named_functions{"get_lock", "release_lock", "is_free_lock", "is_used_lock"};

class Answers : public FunctionsTest {};
CASLOCK_TEST_ON(Answers, postgresql_servers());

TEST_P(Answers, ForAFreeLockItsOwnAndAnothers) {
    const std::string look = "SELECT IS_FREE_LOCK('a'), IS_USED_LOCK('a'), RELEASE_LOCK('a')";
    EXPECT_EQ(mine_(look), "1|NULL|NULL");
    EXPECT_EQ(mine_("SELECT GET_LOCK('a', 10), CONNECTION_ID()"), "1|" + mine_.pid());
    EXPECT_EQ(other_("SELECT GET_LOCK('a', 0), GET_LOCK('a', NULL), GET_LOCK('a', 1e-9)"), "0|0|0");
    EXPECT_EQ(other_(look), fmt::format("0|{}|0", mine_.pid()));
    EXPECT_EQ(mine_(look), fmt::format("0|{}|1", mine_.pid()));
    EXPECT_EQ(other_(look), "1|NULL|NULL");
    EXPECT_EQ(mine_.notices() + other_.notices(), "");
    EXPECT_EQ(advisory_locks_of(mine_) + advisory_locks_of(other_), "00");
}

TEST_P(Answers, CountEveryHoldAndLeaveOtherAdvisoryLocksAlone) {
    mine_.must("SELECT pg_advisory_lock(7), pg_advisory_lock_shared(8)");
    EXPECT_EQ(mine_("SELECT sum(get_lock(n, 0)) FROM unnest('{a,a,b,a,b,c}'::text[]) AS n"), "6");
    for (int hold = 0; hold < 3; ++hold) {
        EXPECT_EQ(other_("SELECT get_lock('a', 0)"), "0");
        EXPECT_EQ(mine_("SELECT release_lock('a')"), "1");
    }
    EXPECT_EQ(other_("SELECT get_lock('a', 0)"), "1");
    EXPECT_EQ(mine_("SELECT release_all_locks(), release_all_locks()"), "3|0");
    EXPECT_EQ(mine_("SELECT * FROM get_all_locks()"), "a|" + other_.pid());
    EXPECT_EQ(advisory_locks_of(mine_), "2");
}

TEST_P(Answers, TakeTimeoutsAndNamesOfEveryType) {
    for (const auto* timeout : {"1", "1.5", "1::bigint", "1::real", "'1'", "' +2e-1\n'", "'.5'",
                                "3::smallint", "-1", "'-1'", "1e300", "'Infinity'::float8"}) {
        EXPECT_EQ(mine_(fmt::format("SELECT get_lock('a', {0}), get_lock(-42, {0})", timeout)),
                  "1|1");
    }
    for (const auto* bad : {"''", "'soon'", "'1 2'", "'+-1'"}) {
        EXPECT_TRUE(contains(mine_(fmt::format("SELECT get_lock('b', {})", bad)), "22P02"));
    }
    EXPECT_TRUE(contains(mine_("SELECT get_lock('b', 'nan')"), "not a number"));
    EXPECT_EQ(other_("SELECT is_free_lock(-42), is_free_lock('-42'), release_lock(-42), "
                     "is_used_lock(-42::bigint), is_free_lock('a'::varchar), is_free_lock('b')"),
              fmt::format("0|0|0|{}|0|1", mine_.pid()));
}

// asyncpg and pgx encode each value for the type that the server describes.
TEST_P(Answers, DescribeAParameterWithNoTypeAsTextForANameAndANumberForATimeout) {
    constexpr Oid unknown = 0, int4 = 23, text = 25, float8 = 701, varchar = 1043;
    const std::unique_ptr<PGconn, void (*)(PGconn*)> driver{
        PQconnectdb(without_own_parameters(direct_url_).c_str()), PQfinish};
    const auto describe = [&](std::vector<Oid> types) {
        const auto sql = "SELECT " + schema_.name() + ".get_lock($1, $2)";
        PQclear(PQprepare(driver.get(), "", sql.c_str(), 2, types.data()));
        auto* const found = PQdescribePrepared(driver.get(), "");
        types = {PQparamtype(found, 0), PQparamtype(found, 1)};
        PQclear(found);
        return types;
    };
    EXPECT_EQ(describe({unknown, unknown}), (std::vector{text, float8}));
    EXPECT_EQ(describe({varchar, unknown}), (std::vector{varchar, float8}));
    EXPECT_EQ(describe({int4, unknown}), (std::vector{int4, float8}));
    EXPECT_EQ(describe({unknown, int4}), (std::vector{text, int4}));

    // An update drops the form that an earlier release had.
    mine_.must(
        "SELECT get_lock('a'); CREATE FUNCTION get_lock(text, text) RETURNS integer LANGUAGE sql"
        " AS '/* caslock */ SELECT get_lock($1, $2::float8)'");
    EXPECT_EQ(describe({unknown, unknown}), (std::vector{text, text}));
    install_functions(client_);
    EXPECT_EQ(describe({unknown, unknown}), (std::vector{text, float8}));
    EXPECT_EQ(mine_("SELECT release_lock('a')"), "1");
}

TEST_P(Answers, ListNoMarkOfAJob) {
    try_acquire_once(client_, {"job"}, Period::parse("364d")).succeed();
    const auto lock = client_.acquire("real:once-per");
    EXPECT_EQ(mine_("SELECT lockname FROM get_all_locks()"), "real:once-per");
    EXPECT_EQ(UserLocks{client_}.get_all_locks().size(), 1);
}

TEST_P(Answers, TakeNamesOfOneTo64Characters) {
    for (const auto* function : named_functions) {
        EXPECT_TRUE(contains(mine_(fmt::format("SELECT {}('')", function)), "is empty"));
        EXPECT_TRUE(contains(mine_(fmt::format("SELECT {}(NULL)", function)), "is NULL"));
        EXPECT_TRUE(contains(mine_(fmt::format("SELECT {}(repeat('é', 65))", function)), "has 65"));
    }
    // In byte order. Some end in a zero digit, or with a whole piece.
    std::string listed;
    for (const auto* name :
         {"'0'", "'abcde0'", "'abcdefghijk'", "'e'", "'e '", "'it''s'", "'ss'", "repeat('x', 63)",
          "repeat('x', 64)", "'ß'", "'é'", "repeat('🔒', 64)"}) {
        EXPECT_EQ(other_(fmt::format("SELECT is_free_lock({})", name)), "1");
        EXPECT_EQ(mine_(fmt::format("SELECT get_lock({})", name)), "1");
        EXPECT_EQ(other_(fmt::format("SELECT get_lock({}, 0)", name)), "0");
        listed += (listed.empty() ? "" : ";") + other_(fmt::format("SELECT {}", name));
    }
    EXPECT_EQ(other_("SELECT lockname FROM get_all_locks()"), listed);
    EXPECT_EQ(mine_("SELECT release_all_locks()"), "12");
    EXPECT_EQ(advisory_locks_of(mine_), "0");
}

TEST_P(Answers, FoldEveryLetterAsTheLibraryDoes) {
    std::string letters;
    std::string lower;
    for (int letter = 1; letter < 0x20000; ++letter) {
        if (utf8proc_tolower(letter) == letter && letter > 0x600) continue;
        letters += fmt::format(",{}", letter);
        lower += fmt::format(";{}", utf8proc_tolower(letter));
    }
    EXPECT_EQ(mine_(fmt::format("SELECT ascii(caslock_name(chr(c))) FROM unnest(ARRAY[{}]) AS c",
                                letters.substr(1))),
              lower.substr(1));

    UserLocks library{client_};
    EXPECT_EQ(mine_("SELECT get_lock('Ärger-ΣЖİ', 0)"), "1");
    EXPECT_EQ(library.get_lock("äRGER-σжİ", 0), 0);
    EXPECT_EQ(other_("SELECT get_lock('ÄRGER-σЖi', 0)"), "0");
}

TEST_P(Answers, FollowOpengaussOnRequest) {
    install_functions(client_, Flavour::opengauss);
    install_functions(client_);
    for (const auto* function : named_functions) {
        EXPECT_EQ(mine_(fmt::format("SELECT {}(NULL)", function)), "NULL");
    }
    EXPECT_EQ(mine_("SELECT get_lock('a', NULL), is_free_lock('a'), get_lock('Job', 1)"),
              "NULL|1|1");
    EXPECT_EQ(other_("SELECT get_lock('job', 1), release_lock('Job')"), "1|0");

    auto answer = start(other_, "SELECT get_lock('Job', 0)");
    EXPECT_TRUE(is_blocked(other_));
    EXPECT_ERROR_SAYS(refused, "flavour", install_functions(client_, Flavour::mysql));
    EXPECT_EQ(mine_("SELECT release_lock('Job')"), "1");
    EXPECT_EQ(answer.get(), "1");
}

TEST_P(Answers, AreUntouchedByTransactions) {
    for (const auto* level : isolation_levels) {
        SCOPED_TRACE(level);
        mine_.must(fmt::format("BEGIN ISOLATION LEVEL {}; SELECT get_lock('a', 0)", level));
        EXPECT_EQ(other_("SELECT get_all_locks()"), fmt::format("(a,{})", mine_.pid()));
        mine_.must("SAVEPOINT s; SELECT get_lock('b', 0); ROLLBACK TO s");
        EXPECT_TRUE(contains(mine_("SELECT get_lock('c', 0) / 0"), "22012"));
        mine_.must("ROLLBACK");
        EXPECT_EQ(other_("SELECT lockname FROM get_all_locks()"), "a;b;c");

        mine_.must(fmt::format("BEGIN ISOLATION LEVEL {}; SELECT get_lock('d', 0)", level));
        EXPECT_EQ(mine_("SELECT release_all_locks()"), "4");
        EXPECT_EQ(advisory_locks_of(mine_), "0");
        mine_.must("ROLLBACK");
        EXPECT_EQ(other_("SELECT * FROM get_all_locks()"), "");
    }
    EXPECT_EQ(other_("SELECT count(*) FROM " + table_), "0");
}

TEST_P(Answers, EndWithTheConnection) {
    open().must("SELECT get_lock('a', 0), get_lock('a', 0)");
    EXPECT_EQ(mine_("SELECT get_lock('a', 60)"), "1");
    EXPECT_EQ(other_("SELECT pg_terminate_backend(is_used_lock('a')::int)"), "t");
    EXPECT_EQ(other_("SELECT get_lock('a', 60)"), "1");
    other_.must("DISCARD ALL");
    EXPECT_EQ(observer_("SELECT is_free_lock('a')"), "1");
}

TEST_P(Answers, BelongToOneTable) {
    const ScratchSchema elsewhere{direct_url_};
    Client client{GetParam().url(), {.table = elsewhere.name() + '.' + table_name_}};
    install_functions(client);
    Psql there{direct_url_, elsewhere.name()};
    EXPECT_EQ(mine_("SELECT get_lock('a', 0), get_lock('b', 0)"), "1|1");
    EXPECT_EQ(there("SELECT get_lock('a', 0)"), "1");
    EXPECT_EQ(there("SELECT * FROM get_all_locks()"), "a|" + there.pid());
    EXPECT_TRUE(client.try_acquire("b"));
}

class OwnServer : public testing::TestWithParam<Backend> {};
CASLOCK_TEST_ON(OwnServer, backends({"postgresql"}));

TEST_P(OwnServer, AStandbyRefuses) {
    const Server primary{"postgresql"};
    Client client{primary.url()};
    install_functions(client);
    const Server standby{primary, {}};
    Psql session{standby.url()};
    for (const auto* function : named_functions) {
        EXPECT_TRUE(contains(session(fmt::format("SELECT {}('a')", function)), "use the primary"));
    }
}

}  // namespace
}  // namespace caslock::test
