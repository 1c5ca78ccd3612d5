// Each edit, as it is worked out in memory, against the rule that it stands for.
#include "random_edits.hpp"

namespace caslock::test {
namespace {

class EachEdit : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(, EachEdit, testing::Range<std::size_t>(0, edit_kinds));

TEST_P(EachEdit, DoesWhatItsRuleDoesOrNothing) {
    int applied = 0;
    EXPECT_TRUE(rc::check([&] {
        const auto made = random_edit(static_cast<EditKind>(GetParam()), "job", start);
        const auto before = record_of(made.row, made.reserved_until);
        const auto now = start + 1s;
        auto record = before;
        if (!made.change.apply(record, {.now = now})) {
            RC_ASSERT(record == before);
            return;
        }
        ++applied;
        rules::Row written{.name = "job"};
        RC_ASSERT(rules::from_record(record, written).empty());
        RC_ASSERT(rules::from_micros(record.claims_until) >= rules::claims_until(written));
        auto expected = made.row;
        made.rule(expected, now);
        // An edit leaves expired claims and the head's turn for readers to work out.
        rules::drop_expired(written, now);
        rules::drop_expired(expected, now);
        RC_ASSERT(written == expected);
    }));
    EXPECT_GT(applied, 5);
}

TEST(Edits, ThatAddAnIdAreVoidOnceTheyAreLateAndTakeEffectOnce) {
    const auto reader = request_of("reader", Mode::shared);
    const auto writer = request_of("writer");
    for (const auto& change : {rules::edits::acquire(writer), rules::edits::share(reader)}) {
        rules::Record record;
        EXPECT_FALSE(change.apply(record, {.now = start, .in_time = false}));
        EXPECT_TRUE(change.apply(record, {.now = start}));
        rules::edits::release(writer.id).apply(record, {.now = start});
        EXPECT_FALSE(change.apply(record, {.now = start}));
    }
}

TEST(Edits, ShareStopsAtTheMostHolders) {
    rules::Record record;
    const auto share = [&](std::size_t who) {
        const auto request = request_of(fmt::format("h{}", who), Mode::shared);
        return rules::edits::share(request).apply(record, {.now = start});
    };
    rules::Row row;
    while (row.shared.size() + 1 < max_shared_holders) {
        const auto who = fmt::format("e{}", row.shared.size());
        row.shared.push_back(shared_grant(request_of(who, Mode::shared), start));
    }
    record = rules::to_record(row);
    EXPECT_TRUE(share(1));
    EXPECT_FALSE(share(2));
}

}  // namespace
}  // namespace caslock::test
