// Servers that lack something, and the plain dialect beside the tuned one.
#include "harness/network.hpp"
#include "support/url.hpp"

#include <caslock/doctor.hpp>

namespace caslock::test {
namespace {

class Dialects : public LibraryTest {
protected:
    [[nodiscard]] Client plain() const {
        return connect_to(with_parameter(url(), "dialect=plain"));
    }
};
CASLOCK_TEST_ON(Dialects, backends({"postgresql", "pgbouncer", "mariadb", "mysql"}));

TEST_P(Dialects, ShareOneTableAndOneQueue) {
    std::array clients{plain(), connect(), plain(), connect()};
    auto lock = clients[0].acquire("job");
    std::vector<Pending> waiting;
    for (std::size_t i = 1; i <= 8; ++i) {
        waiting.emplace_back(clients.at(i % 4), "job");
        ASSERT_TRUE(has_waiters("job", i));
    }
    for (auto& next : waiting) {
        const auto token = lock.token();
        lock.release();
        lock = next.lock();
        EXPECT_GT(lock.token(), token);
        EXPECT_EQ(only_hold("job").token, lock.token());
    }
}

TEST_P(Dialects, NeverHoldOneLockTogether) {
    std::atomic<int> writers = 0;
    std::atomic<int> readers = 0;
    in_parallel(4, [&](std::size_t index) {
        auto own = index % 2 == 0 ? plain() : connect();
        for (int round = 0; round < 40; ++round) {
            const bool reads = round % 3 == 0;
            auto lock = own.acquire("job", {.mode = reads ? Mode::shared : Mode::exclusive});
            ++(reads ? readers : writers);
            lock.renew();
            EXPECT_EQ(writers, reads ? 0 : 1);
            EXPECT_TRUE(reads || readers == 0);
            --(reads ? readers : writers);
            lock.release();
        }
    });
}

TEST_P(Dialects, AreNamedInTheUrl) {
    EXPECT_TRUE(connect_to(with_parameter(url(), "dialect=Tuned")).try_acquire("job"));
    EXPECT_ERROR_SAYS(invalid, "plain or tuned",
                      connect_to(with_parameter(url(), "dialect=simple")));
}

// A schema before pg_catalog on the search path stands for an engine without those functions.
class Lacking : public LibraryTest {
protected:
    Lacking() { sql().execute("CREATE SCHEMA " + schema_); }
    void TearDown() override { sql().execute("DROP SCHEMA " + schema_ + " CASCADE"); }

    void take_away(std::string_view signature, std::string_view result) {
        sql().execute(
            fmt::format("CREATE FUNCTION {}.{} RETURNS {} LANGUAGE plpgsql AS"
                        " 'BEGIN RAISE feature_not_supported; END'",
                        schema_, signature, result));
    }
    Names lacking() {
        const auto report =
            doctor(with_parameter(url(), "options=-csearch_path%3D" + schema_ + ",pg_catalog"),
                   {.table = table(), .timeout = max_timeout});
        for (const auto& finding : report.findings) ADD_FAILURE() << finding.message;
        return report.lacking;
    }

    const std::string schema_ = unique_name("s");
};
CASLOCK_TEST_ON(Lacking, backends({"postgresql"}));

TEST_P(Lacking, WhatAProbeShowsIsDoneWithoutAndNothingElse) {
    take_away("unnest(text[])", "SETOF text");
    EXPECT_EQ(lacking(), Names{"batches"});
}

TEST_P(Lacking, WhatFailsOnlyOnARealRowIsDoneWithoutToo) {
    take_away("pg_try_advisory_lock(integer, integer)", "boolean");
    EXPECT_EQ(lacking(), Names{"notifications"});
}

TEST_P(Lacking, AnErrorThatNoSimplerFormAvoidsCostsNoCapability) {
    Recorder recorder;
    auto own = connect({.log = recorder.logger()});
    own.acquire("job").release();
    take_away("broken()", "trigger");
    sql().execute(
        fmt::format("CREATE TRIGGER broken BEFORE UPDATE ON {} FOR EACH ROW"
                    " EXECUTE FUNCTION {}.broken()",
                    table(), schema_));
    EXPECT_ERROR(refused, own.try_acquire("job"));
    own.close();
    EXPECT_FALSE(contains(recorder.log(), "lacks the capability settings"));
}

TEST_P(Lacking, SettingsAndAdvisoryLocksAreNotNeeded) {
    take_away("set_config(text, text, boolean)", "text");
    take_away("pg_advisory_xact_lock(integer, integer)", "void");
    EXPECT_EQ(std::ranges::count(lacking(), "settings"), 1);
}

}  // namespace
}  // namespace caslock::test
