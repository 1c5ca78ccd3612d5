// A release's examples, built against today's library, on a table of that release.
#include "fixture.hpp"

namespace caslock::test {
namespace {

class OldExamples : public PairTest {
protected:
    OldExamples() : PairTest{Isolation::database} {}

    [[nodiscard]] Process start(const std::string& name, Command arguments = {}) const {
        const std::string program = "releases/" + GetParam().first + "/rebuilt/" + name;
        arguments.insert(arguments.begin(), {built_path(program), database_.url()});
        return Process{arguments};
    }

    static std::string output_of(const Process& example) {
        EXPECT_EQ(example.wait(), 0) << example.err();
        return example.out();
    }
};
INSTANTIATE_TEST_SUITE_P(, OldExamples, testing::ValuesIn(upgrades(complete_backends())),
                         testing::PrintToStringParamName());

TEST_P(OldExamples, StillDoTheirWork) {
    EXPECT_EQ(output_of(start("nightly_job")), "sending the invoices\n");
    EXPECT_EQ(output_of(start("nightly_job")), "another host has tonight's job\n");

    EXPECT_EQ(output_of(start("order_pool", {database_.dir().path()})), "");
    EXPECT_EQ(read_file(database_.dir() / "orders.5"), "8");

    EXPECT_EQ(output_of(start("get_lock_port", {"10"})), "writing the report\n");
    first_.acquire("report");
    EXPECT_TRUE(output_of(start("get_lock_port", {"0"})).starts_with("busy: session "));

    const auto [backend, options] = soci_address(database_.url());
    EXPECT_EQ(output_of(start("schema_migration", {backend, options})),
              "migrating to version 1\nserving\n");

    database_.sql().execute("CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER)");
    database_.sql().execute("INSERT INTO accounts VALUES (1, 100)");
    const Process writer = start("fenced_write", {backend, options});
    writer.write("5\n");
    EXPECT_EQ(writer.wait(), 0) << writer.err();
    EXPECT_EQ(database_.sql().number("SELECT balance FROM accounts"), 105);

    const Process leader = start("leader_election");
    ASSERT_TRUE(leader.prints("leading")) << leader.err();
    first_.output({"revoke", "scheduler.leader"});
    EXPECT_TRUE(leader.prints("stepping down")) << leader.err();
}

}  // namespace
}  // namespace caslock::test
