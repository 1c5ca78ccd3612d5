// The fixture that runs one test on every backend, each time with a table of its own.
//
//     namespace caslock::test {
//     class Leases : public BackendTest {};
//     CASLOCK_TEST_ON(Leases, all_backends());  // or server_backends(), or backends({"mariadb"})
//
//     TEST_P(Leases, RunOut) {
//         Client client{url(), {.table = table()}};
//         ...
//         EXPECT_EQ(sql().number("SELECT count(*) FROM " + table()), 1);
//     }
//     }
#pragma once

#include "support/database.hpp"
#include "support/eventually.hpp"

#include <gtest/gtest.h>

namespace caslock::test {

class BackendTest : public testing::TestWithParam<Backend> {
protected:
    explicit BackendTest(Isolation isolation = Isolation::table);

    [[nodiscard]] const Backend& backend() const { return database_.backend(); }
    [[nodiscard]] const std::string& url() const { return database_.url(); }
    [[nodiscard]] const std::string& table() const { return database_.table(); }
    [[nodiscard]] const TempDir& dir() const { return database_.dir(); }
    [[nodiscard]] Sql& sql() { return database_.sql(); }

private:
    Database database_;
};

/// False if `filter`, as --gtest_filter takes it, is the name of one case of another suite.
[[nodiscard]] bool may_select(std::string_view filter, std::string_view suite);

}  // namespace caslock::test

/// Names the cases Suite.Case/backend. CASLOCK_TEST_BACKENDS may leave a suite with none.
/// CTest starts a process for each case, which would be slow to make the cases of every suite.
#define CASLOCK_TEST_ON(suite, backend_list)                                          \
    GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(suite);                             \
    INSTANTIATE_TEST_SUITE_P(                                                         \
        , suite,                                                                      \
        testing::ValuesIn(::caslock::test::may_select(GTEST_FLAG_GET(filter), #suite) \
                              ? (backend_list)                                        \
                              : decltype(backend_list){}),                            \
        testing::PrintToStringParamName())
