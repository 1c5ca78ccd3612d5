// What every Store does, besides the edits.
#include "store_fixture.hpp"

namespace caslock::test {
namespace {

class StoreContract : public StoreTest {
protected:
    static std::vector<std::string> names_of(const std::vector<store::Snapshot>& rows) {
        std::vector<std::string> names(rows.size());
        std::ranges::transform(rows, names.begin(), [](auto& each) { return each.row.name; });
        return names;
    }

    void hold(const std::string& name, Mode mode) {
        const auto seen = create(name);
        auto row = seen.row;
        auto request = request_of("holder", mode);
        request.lease = 1h;
        ask(row, seen.now, request);
        write(seen, row);
    }
};

CASLOCK_TEST_ON(StoreContract, all_stores());

TEST_P(StoreContract, ABatchReadGivesWhatSingleReadsGive) {
    EXPECT_TRUE(rc::check([&] {
        std::vector<std::string> names(below(6));
        for (auto& name : names) {
            name =
                one_of<std::string>({"a", "A", "a ", "😀'\"\\", std::string(900, 'z')}) + new_name();
            if (below(3) > 0) hold(name, one_of({Mode::exclusive, Mode::shared}));
        }
        const std::vector<std::string_view> views(names.begin(), names.end());
        const auto earlier = read("clock").now;
        const auto rows = store_->read(views, store::Access::write, call());
        RC_ASSERT(names_of(rows) == names);
        for (const auto& seen : rows) {
            const auto single = read(seen.row.name);
            RC_ASSERT(seen.row == single.row);
            RC_ASSERT(seen.exists == single.exists);
            RC_ASSERT(seen.now > earlier - 1s && seen.now < single.now + 1s);
        }
    }));
}

TEST_P(StoreContract, ReadsFiveHundredNamesWithOrWithoutATable) {
    std::vector<std::string> names(500);
    std::ranges::generate(names, [&] { return new_name(); });
    const std::vector<std::string_view> views(names.begin(), names.end());
    for (const int existing : {0, 1}) {
        const auto rows = store_->read(views, store::Access::look, call());
        EXPECT_EQ(names_of(rows), names);
        EXPECT_EQ(std::ranges::count_if(rows, &store::Snapshot::exists), existing);
        EXPECT_GT(std::ranges::min(rows, {}, &store::Snapshot::now).now, start);
        create("250");
    }
}

TEST_P(StoreContract, ASwapReturnsTheVersionThatItWrote) {
    EXPECT_TRUE(rc::check([&] {
        const auto seen = create(new_name());
        const auto from = seen.row.version - one_of({0, 0, 0, 1});
        const auto latest = seen.now + one_of({1h, 1h, 1h, 0h});
        auto next = seen.row;
        next.version += one_of<std::int64_t>({1, 3'600'000'000});
        const auto durability = one_of({store::Durability::relaxed, store::Durability::full});
        const auto version = store_->write_one(
            {next.name, rules::edits::swap(from, next, latest), durability}, call());
        const auto after = read(next.name).row;
        RC_ASSERT(version.has_value() == (from == seen.row.version && latest > seen.now));
        const auto written = std::max(next.version, rules::micros(after.modified));
        RC_ASSERT(after.version == (version ? written : seen.row.version));
        if (version) RC_ASSERT(*version == (GetParam().plain ? 0 : written));
    }));
}

TEST_P(StoreContract, AReservationRaisesOnlyTheVersionAndASwapEndsIt) {
    const store::Write reserve{"a", rules::edits::reserve(rules::max_reservation)};
    EXPECT_FALSE(store_->write_one(reserve, call()));
    const auto seen = create("a");
    ASSERT_TRUE(store_->write_one(reserve, call()));
    const bool reserved_twice = store_->write_one(reserve, call()).has_value();
    const auto after = read("a");
    EXPECT_GT(after.row.version, seen.row.version);
    EXPECT_EQ(after.row.modified, seen.row.modified);
    // On a slow machine it may have run out.
    const bool lasts = after.now < seen.now + rules::max_reservation;
    EXPECT_TRUE(!lasts || (after.reserved() && !reserved_twice));
    EXPECT_FALSE(write(after, after.row).reserved());
}

TEST_P(StoreContract, ScansAndPurgesWithinAPrefix) {
    for (const auto* name : {"a", "b.free", "c"}) create(name);
    hold("b.held", Mode::exclusive);
    hold("b.shared", Mode::shared);
    EXPECT_EQ(names_of(store_->claimed(call())), std::vector<std::string>{"b.shared"});

    const auto window = store_->window("b.", nullptr, call());
    ASSERT_TRUE(window);
    EXPECT_FALSE(store_->window("b.", &*window, call()));
    EXPECT_EQ(names_of(store_->scan(*window, call())),
              (std::vector<std::string>{"b.held", "b.shared"}));

    EXPECT_EQ(store_->purge(*window, 1h, false, call()), 0);
    ASSERT_TRUE(eventually([&] { return store_->purge(*window, 0s, true, call()) == 1; }));
    EXPECT_TRUE(read("b.free").exists);
    EXPECT_EQ(store_->purge(*window, 0s, false, call()), 1);
    EXPECT_FALSE(read("b.free").exists);
    EXPECT_TRUE(read("a").exists && read("c").exists);
}

TEST_P(StoreContract, WindowsCoverEveryNameOnce) {
    std::vector<std::string> names(1250);
    std::ranges::generate(names, [&] { return new_name(); });
    std::ranges::sort(names);
    const auto change = rules::edits::acquire(request_of("holder"));
    for (std::size_t first = 0; first < names.size(); first += 250) {
        std::vector<store::Write> writes;
        for (const auto& name : std::span{names}.subspan(first, 250))
            writes.push_back({name, change, {}, true});
        store_->write(writes, call());
    }
    std::vector<std::string> scanned;
    int windows = 0;
    for (auto at = store_->window("", nullptr, call()); at; at = store_->window("", &*at, call())) {
        std::ranges::move(names_of(store_->scan(*at, call())), std::back_inserter(scanned));
        ++windows;
    }
    EXPECT_EQ(scanned, names);
    EXPECT_EQ(windows, 2);
}

TEST_P(StoreContract, WorksAgainAfterADisconnect) {
    const auto seen = create("a");
    store_->disconnect();
    EXPECT_EQ(read("a").row, seen.row);
}

class LockedRow : public StoreTest {};
CASLOCK_TEST_ON(LockedRow, server_backends());

TEST_P(LockedRow, IsNotTakenForRenewedThoughTheSkewAllowanceHasLengthenedItsLease) {
    store_ = store::open(database_->url(), {.table = database_->table(), .max_clock_skew = 30s},
                         {.log = [](auto, const auto&) {}});
    std::vector<store::Write> renewals;
    for (const auto* name : {"a", "b"}) {
        ASSERT_TRUE(acquire(name, "holder"));
        renewals.push_back({name, rules::edits::renew(request_of("holder").id, 1h)});
    }
    auto& sql = database_->sql();
    sql.execute("BEGIN");
    sql.execute("UPDATE " + database_->table() + " SET note = 'locked' WHERE name = 'b'");
    const auto outcomes = store_->write(renewals, call());
    sql.execute("ROLLBACK");
    EXPECT_TRUE(outcomes[0]);
    EXPECT_FALSE(outcomes[1]);
}

}  // namespace
}  // namespace caslock::test
