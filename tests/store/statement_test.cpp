#include "store/connection/connection.hpp"
#include "support/backend_test.hpp"

namespace caslock::test {
namespace {

class RowCount : public BackendTest {};
CASLOCK_TEST_ON(RowCount, backends({"postgresql"}));

TEST_P(RowCount, ThatTheDriverDoesNotKnowIsNoSuccess) {
    const auto count = [&](const std::string& text) {
        return store::Statement{sql().session(), {text}, {}, store::Statement::Reuse::unnamed}.run(
            {}, {});
    };
    // This reply has no count, and SOCI gives -1.
    const auto unknown = count("CREATE TABLE " + table() + " (n int)");
    EXPECT_THROW(store::known_count(unknown), store::Failure);
    EXPECT_EQ(store::known_count(count("INSERT INTO " + table() + " VALUES (1), (2)")), 2);
}

}  // namespace
}  // namespace caslock::test
