// The lease routines, in a schema of their own.
#pragma once

#include "rules/edits.hpp"
#include "store/store.hpp"
#include "support/backend_test.hpp"
#include "support/caller.hpp"
#include "support/text.hpp"

#include <caslock/admin.hpp>
#include <caslock/sql_leases.hpp>

namespace caslock::test {

using namespace std::chrono_literals;

inline std::vector<Backend> servers_with_routines() {
    return backends({"postgresql", "pgbouncer", "mariadb", "mysql", "galera", "group", "patroni"});
}

inline testing::AssertionResult is_error(const std::string& answer, std::string_view sqlstate,
                                         std::string_view words = "") {
    if (answer.starts_with(fmt::format("error: {}", sqlstate)) && answer.find(words) != answer.npos)
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << answer;
}

class SchemaTest : public testing::TestWithParam<Backend> {
protected:
    SchemaTest() { admin_sql_.execute("CREATE SCHEMA " + schema_); }

    void TearDown() override {
        client_.close();
        caller_("ROLLBACK");
        caller_("DROP SCHEMA " + schema_ + (is_postgresql() ? " CASCADE" : ""));
    }

    static bool is_postgresql() { return GetParam().engine == Engine::postgresql; }
    [[nodiscard]] Caller connect() const { return Caller{url_, schema_}; }
    [[nodiscard]] ClientOptions options(std::optional<Duration> skew = Duration{}) const {
        return {.table = table_, .timeout = max_timeout, .max_clock_skew = skew};
    }

    std::string url_ = GetParam().url();
    std::string schema_ = unique_name("s");
    std::string table_ = schema_ + ".caslock_locks";
    Sql admin_sql_{url_};
    Caller caller_ = connect();
    Client client_{url_, options()};
    Admin admin_{client_};
};

/// They are installed, with no allowance for several clocks.
class RoutinesTest : public SchemaTest {
protected:
    RoutinesTest() { install_sql_leases(client_); }

    /// As if so much time had passed since the exclusive hold's last write.
    void age(std::string_view name, Duration by) {
        admin_sql_.execute(fmt::format(
            "UPDATE {0} SET expires_at = GREATEST(0, expires_at - {1}), gmt_modified = "
            "gmt_modified - {1},"
            " hold_until = GREATEST(0, hold_until - {1}), version = version + 1 WHERE name = '{2}'",
            table_, by.count(), name));
    }

    std::vector<std::string> waiting(std::string_view name) const {
        std::vector<std::string> owners;
        for (const auto& waiter : admin_.status(name).waiters) owners.push_back(waiter.owner);
        return owners;
    }
};

}  // namespace caslock::test
