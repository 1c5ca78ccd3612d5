// The programs that go/build and node/build make besides the worker. tests/java has Java's.
#include "fixture.hpp"

namespace caslock::test {
namespace {

void expect_success(const std::string& program, const std::string& url) {
    for (const std::string language : {"go", "node"}) {
        const auto outcome = run({built_path("clients/" + language + '/' + program)},
                                 {.env = {{"DATABASE_URL", url}}});
        EXPECT_EQ(outcome.status, 0) << language << '\n' << outcome.out << outcome.err;
    }
}

}  // namespace

TEST_P(Clients, PassTheirOwnTests) { expect_success("own-tests", url()); }

class ClientRecipes : public BackendTest {
protected:
    ClientRecipes() : BackendTest{Isolation::database} {}
};
CASLOCK_TEST_ON(ClientRecipes, backends({"postgresql"}));

TEST_P(ClientRecipes, WorkAsPasted) {
    set_up_for_clients(url());
    sql().execute("CREATE TABLE accounts AS SELECT 42 AS id, 10000 AS balance");
    expect_success("recipe", url());
    EXPECT_EQ(sql().number("SELECT balance FROM accounts"), 10201);
    EXPECT_TRUE(Client{url()}.try_acquire("accounts.42"));
}

}  // namespace caslock::test
