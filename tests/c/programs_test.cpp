// The programs that are written in C.
#include "fixture.hpp"
#include "support/process.hpp"

namespace caslock::test {
namespace {

class CPrograms : public BackendTest {
protected:
    CPrograms() : BackendTest{Isolation::database} {}
};
CASLOCK_TEST_ON(CPrograms, all_backends());

TEST_P(CPrograms, TheExampleRunsTheJobOnce) {
    const Command job{built_path("bin/nightly_job_c"), url()};
    const auto first = run(job);
    EXPECT_EQ(first.status, 0) << first.err;
    EXPECT_TRUE(says(first.out.c_str(), "sending the invoices with token "));

    const auto second = run(job);
    EXPECT_EQ(second.status, 0) << second.err;
    EXPECT_EQ(second.out, "another host has tonight's job\n");
}

TEST(CExample, ReportsABadUrl) {
    const auto outcome = run({built_path("bin/nightly_job_c"), "nonsense"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(outcome.err.starts_with("invalid: ")) << outcome.err;
}

class C99 : public BackendTest {};
CASLOCK_TEST_ON(C99, all_backends());

TEST_P(C99, AThreadIsCancelledOnlyAfterItsCall) {
    const auto outcome = run({built_path("bin/c99_caller"), url(), table()});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "the waiter was cancelled\nthe token rose\nlost job\n");
}

}  // namespace
}  // namespace caslock::test
