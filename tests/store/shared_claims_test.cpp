// share() and amend() against the pure rules, on random rows.
#include "rules/grant.hpp"
#include "rules/queue.hpp"
#include "store_fixture.hpp"

namespace caslock::test {
namespace {

class SharedClaims : public StoreTest {
protected:
    static std::string awkward_note() {
        return one_of<std::string>({"", "it's \"\\\n😀 :name", "},{", R"("l":3,"s":)", "\\", "l"});
    }

    static rules::Request reader(std::string_view who, std::size_t limit = 0) {
        auto request = request_of(who, Mode::shared, limit);
        request.lease = 1h;
        return request;
    }

    static rules::Grant grant_for(const rules::Request& request, Time now) {
        rules::Row empty;
        ask(empty, now, request);
        return empty.shared.at(0);
    }

    // Mostly a row that takes another holder, and otherwise one with a reason not to.
    store::Snapshot random_row() {
        const auto seen = create(new_name());
        auto row = seen.row;
        if (below(2) == 0) {
            ask(row, seen.now, request_of("earlier"));
            rules::release(row, seen.now, std::string{row.exclusive.id});
        }
        for (auto holders = below(5); holders > 0; --holders) {
            auto request = reader(fmt::format("h{}", holders), below(12) == 0 ? 10 : 0);
            request.note = awkward_note();
            ask(row, seen.now, request);
        }
        auto writer = request_of("writer");
        writer.lease = 1h;
        Time reserved_until{};
        switch (below(12)) {
            case 0:
            case 1:
                ask(row, seen.now, writer);
                break;
            case 2:
                row.exclusive.state = rules::State::revoked;
                break;
            case 3:
                row.version += Duration{1h}.count();
                break;
            case 4:
                reserved_until = seen.now + 1h;  // So that it lasts, however slow this test is.
                break;
            case 5:
                if (!row.shared.empty()) row.shared.front().expires_at = seen.now - 1h;
                break;
            default:
                break;
        }
        reserved_ = reserved_until != Time{};
        return write(seen, row, reserved_until);
    }

    // SQL leaves expired claims and the head's turn for readers to work out.
    void check_written(rules::Row written, rules::Row expected) {
        if (const auto until = claims_until(written.name)) {
            RC_ASSERT(*until >= rules::claims_until(written));
        }
        rules::drop_expired(written, written.modified);
        rules::drop_expired(expected, written.modified);
        RC_ASSERT(written == expected);
    }

    bool reserved_ = false;
};

CASLOCK_TEST_ON(SharedClaims, editing_stores());

TEST_P(SharedClaims, ShareGrantsWhatTheRulesGrant) {
    EXPECT_TRUE(rc::check([&] {
        const auto before = random_row();
        const auto& row = before.row;
        auto request = reader(one_of({"new", "new", "é\"'", "h1"}));
        request.note = awkward_note();
        request.lease = one_of<Duration>({1min, 3h});
        const auto grant = grant_for(request, before.now);
        const auto latest = before.now + (below(8) == 0 ? 0h : 1h);

        const auto token =
            store_->share(row.name, grant, latest, store::Durability::process, call());
        const auto after = read(row.name).row;
        const bool has_limit =
            std::ranges::any_of(row.shared, [](auto& each) { return each.limit > 0; });
        RC_ASSERT(token.has_value() ==
                  (row.queue.empty() && !has_limit && !reserved_ &&
                   row.exclusive.state == rules::State::free && latest > before.now &&
                   rules::find_grant(row, request.id) == nullptr &&
                   !store::version_leads(row, before.now)));
        if (!token) {
            RC_ASSERT(after == row);
            return;
        }
        auto expected = row;
        RC_ASSERT(ask(expected, after.modified, request).token == token);
        // Its times are the caller's.
        expected.shared.back().since = grant.since;
        expected.shared.back().expires_at = grant.expires_at;
        expected.exclusive = row.exclusive;  // One that was released need not be wiped.
        check_written(after, expected);
    }));
}

TEST_P(SharedClaims, AmendRenewsAndReleasesAsTheRulesDo) {
    EXPECT_TRUE(rc::check([&] {
        const auto before = random_row();
        const auto& row = before.row;
        auto claim = row.shared.empty() ? grant_for(reader("h1"), before.now)
                                        : row.shared[below(row.shared.size())];
        const bool outdated = below(8) == 0;
        if (outdated) claim.expires_at -= 1us;
        store::Amendment amendment{row.name, claim, std::nullopt};
        if (below(2) == 0) {
            amendment.after = claim;
            amendment.after->expires_at = before.now + 2h;
        }

        const bool done = store_->amend(amendment, call());
        const auto after = read(row.name).row;
        RC_ASSERT(done ==
                  (!row.shared.empty() && !outdated && !reserved_ && claim.active(before.now) &&
                   (amendment.after || row.shared.size() + row.queue.size() > 1)));
        if (!done) {
            RC_ASSERT(after == row);
            return;
        }
        auto expected = row;
        const auto now = amendment.after ? before.now : after.modified;
        RC_ASSERT((amendment.after
                       ? rules::renew(expected, now, claim.id, amendment.after->expires_at - now)
                       : rules::release(expected, now, claim.id)) == rules::GrantStatus::held);
        if (amendment.after) {
            RC_ASSERT(after.version > row.version);
            RC_ASSERT(after.modified == row.modified);
            RC_ASSERT(*rules::find_grant(after, claim.id) ==
                      *rules::find_grant(expected, claim.id));
            expected = row;
            expected.version = after.version;
            *rules::find_grant(expected, claim.id) = *amendment.after;
            RC_ASSERT(after == expected);
        } else {
            check_written(after, expected);
        }
    }));
}

TEST_P(SharedClaims, RefreshChangesOneWaiterAndProlongsNoTurn) {
    const auto seen = create("job");
    auto row = seen.row;
    for (const auto* who : {"holder", "first", "second", "third"})
        ask(row, seen.now, request_of(who));
    ASSERT_TRUE(store_->swap({seen.row.version, row}, call()));
    auto expected = read("job").row;
    const auto before = expected.queue.at(1);
    auto& after = expected.queue.at(1);
    after.expires_at += 1h;
    after.next_look = seen.now + 5s;

    ASSERT_TRUE(store_->refresh("job", before, after, call()));
    const auto written = read("job").row;
    EXPECT_GT(written.version, std::exchange(expected.version, written.version));
    EXPECT_EQ(written, expected);
    EXPECT_FALSE(store_->refresh("job", before, after, call()));
}

TEST_P(SharedClaims, ShareStopsAtTheMostHolders) {
    const auto seen = create("full");
    auto row = seen.row;
    while (row.shared.size() + 1 < max_shared_holders) {
        row.shared.push_back(grant_for(reader(fmt::format("h{}", row.shared.size())), seen.now));
    }
    write(seen, row);
    const auto share = [&](std::string_view who) {
        return store_->share("full", grant_for(reader(who), seen.now), Time::max(), {}, call());
    };
    EXPECT_TRUE(share("last"));
    EXPECT_FALSE(share("extra"));
    EXPECT_EQ(read("full").row.shared.size(), max_shared_holders);
}

}  // namespace
}  // namespace caslock::test
