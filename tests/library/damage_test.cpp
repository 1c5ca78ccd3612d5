// Rows that were changed by hand, or written by a later release.
#include "harness/fixture.hpp"

namespace caslock::test {
namespace {

class DamagedRow : public LibraryTest {};
CASLOCK_TEST_ON(DamagedRow, all_backends());

TEST_P(DamagedRow, GivesAnErrorThatNamesItAndAffectsNoOtherLock) {
    Names damages{"state = 'locked'",
                  "claims = 'not json', claims_until = 9000000000000000",
                  "claims = '[1]', claims_until = 9000000000000000",
                  "claims = '[{\"e\"'",
                  "version = 9223372036854775807",
                  "version = -1",
                  "state = 'held', expires_at = -5"};
    if (backend().engine == Engine::sqlite)
        damages.emplace_back("state = 'held', expires_at = 'tomorrow'");
    if (backend().engine != Engine::postgresql)
        damages.emplace_back("state = 'held', owner = x'ff'");

    const auto neighbour = client().acquire("neighbour");
    for (const auto& damage : damages) {
        SCOPED_TRACE(damage);
        client().try_acquire("broken").value().release();
        edit_row("broken", damage);
        EXPECT_ERROR_SAYS(table, "broken", client().try_acquire("broken", {.wait = 1h}));
        EXPECT_ERROR_SAYS(table, "broken", admin().status("broken"));
        EXPECT_ERROR_SAYS(table, "broken", admin().revoke("broken"));

        EXPECT_NO_THROW(neighbour.renew());
        std::vector<LockInfo> seen;
        admin().list({}, [&](const LockInfo& info) { seen.push_back(info); });
        ASSERT_EQ(seen.size(), 2);
        EXPECT_NE(seen[0].damage, "");
        EXPECT_EQ(seen[1].damage, "");
        EXPECT_EQ(admin().reap().damaged, 1);
        EXPECT_EQ(row_count(), 2);
        sql().execute("DELETE FROM " + table() + " WHERE name = 'broken'");
    }
}

TEST_P(DamagedRow, IsLostToItsHolderAloneAmongThoseRenewedTogether) {
    auto locks = client().acquire_all({"a", "broken", "c"}, {.lease = short_lease});
    edit_row("broken", "version = 9223372036854775807");
    EXPECT_TRUE(becomes_lost(locks[1]));
    EXPECT_TRUE(contains(locks[1].why_lost(), "damaged"));
    EXPECT_NO_THROW(locks[0].release());
    EXPECT_NO_THROW(locks[2].release());
}

TEST_P(DamagedRow, HidesNoDeadlockElsewhere) {
    client().acquire("broken").release();
    edit_row("broken", "claims = 'not json', claims_until = 9000000000000000");
    auto first = client().session();
    auto second = rival().session();
    const auto left = first.acquire("left");
    const auto right = second.acquire("right");
    const Pending waiter{first, "right"};
    ASSERT_TRUE(has_waiters("right", 1));
    EXPECT_ERROR(deadlock, Pending{second, "left"}.result());
}

TEST_P(DamagedRow, IsNotOneWithKeysOfALaterRelease) {
    const auto reader = client().acquire(
        "data", {.mode = Mode::shared, .note = "mark", .renewal = Renewal::manual});
    edit_row("data", R"(claims = replace(claims, '"mark"', '"mark","later":[7]'))");
    reader.renew();
    EXPECT_TRUE(rival().try_acquire("data", {.mode = Mode::shared}));
    EXPECT_EQ(sql().number("SELECT count(*) FROM " + table() + " WHERE claims LIKE '%later__[7]%'"),
              1);
}

class DamagedRowInTheView : public LibraryTest {};
CASLOCK_TEST_ON(DamagedRowInTheView, complete_backends());

TEST_P(DamagedRowInTheView, HidesNoOtherLock) {
    const auto neighbour = client().acquire("neighbour", {.mode = Mode::shared});
    client().acquire("broken").release();
    for (const std::string claims : {"not json", "[1]", "{}", "[{\"e\""}) {
        edit_row("broken", "claims_until = 9000000000000000, claims = '" + claims + "'");
        EXPECT_EQ(sql().text("SELECT max(name) FROM " + table() + "_view"), "neighbour") << claims;
    }
}

}  // namespace
}  // namespace caslock::test
