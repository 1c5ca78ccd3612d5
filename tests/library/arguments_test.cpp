// Bad names and options are refused before the database is touched.
#include "harness/fixture.hpp"

#include <caslock/text.hpp>

#include <cmath>

namespace caslock::test {
namespace {

class Arguments : public LibraryTest {
protected:
    void TearDown() override { EXPECT_FALSE(std::filesystem::exists(dir() / "locks.db")); }
};
CASLOCK_TEST_ON(Arguments, backends({"sqlite"}));

TEST_P(Arguments, EveryCallChecksTheName) {
    for (const auto& name :
         Names{"", {"a\0b", 3}, "\xff", "\xc0\x80", "\xed\xa0\x80", std::string(1025, 'x')}) {
        SCOPED_TRACE(printable(name));
        EXPECT_ERROR(invalid, check_name(name));
        EXPECT_ERROR(invalid, client().try_acquire(name));
        EXPECT_ERROR(invalid, client().acquire(name));
        EXPECT_ERROR(invalid, client().session().acquire(name));
        EXPECT_ERROR(invalid, client().acquire_all({"!good", name}));
        EXPECT_ERROR(invalid, Mutex{client(), name}.lock());
        EXPECT_ERROR(invalid, admin().status(name));
        EXPECT_ERROR(invalid, admin().revoke(name));
        EXPECT_ERROR(invalid, admin().try_acquire_detached(name));
        EXPECT_ERROR(invalid, admin().renew_detached(name, 1, 1min));
        EXPECT_ERROR(invalid, admin().release_detached(name, 1));
    }
}

TEST_P(Arguments, AcquireOptionsAreChecked) {
    const auto refused = [&](const AcquireOptions& options, std::string_view words = "") {
        return throws(ErrorKind::invalid, words,
                      [&] { std::ignore = client().try_acquire("job", options); });
    };
    EXPECT_TRUE(refused({.lease = min_lease - 1us}, "lease"));
    EXPECT_TRUE(refused({.lease = -1s}, "lease"));
    EXPECT_TRUE(refused({.lease = max_duration + 1us}, "lease"));
    EXPECT_TRUE(refused({.lease = forever}, "lease"));
    EXPECT_TRUE(refused({.limit = 2}, "limit"));
    EXPECT_TRUE(refused({.min_hold = -1s}, "hold"));
    EXPECT_TRUE(refused({.min_hold = forever}, "hold"));
    EXPECT_TRUE(refused({.max_hold = -1s}, "hold"));
    EXPECT_TRUE(refused({.note = std::string(max_note_bytes + 1, 'x')}, "note"));
    EXPECT_TRUE(refused({.note = {"a\0b", 3}}, "note"));
    EXPECT_TRUE(refused({.note = "\xff"}, "note"));
    EXPECT_TRUE(refused({.backoff = {.initial = -1s}}));
    EXPECT_TRUE(refused({.backoff = {.multiplier = 0.5}}));
    EXPECT_TRUE(refused({.backoff = {.multiplier = std::nan("")}}));
    EXPECT_TRUE(refused({.break_after = BreakAfter{.attempts = -1}}));
    EXPECT_TRUE(refused({.token_above = Token{1} << 53}, "token"));
}

TEST_P(Arguments, ClientOptionsAreCheckedAtOnce) {
    for (const auto& name :
         Names{"", "1st", "a-b", "a b", "a\"b", "a.b", "é", std::string(49, 'x')}) {
        EXPECT_ERROR_SAYS(invalid, "table", Client{url(), {.table = name}}) << name;
        EXPECT_ERROR_SAYS(invalid, "table", schema("sqlite", name)) << name;
    }
    EXPECT_ERROR_SAYS(invalid, "connections", connect({.connections = 1}));
    EXPECT_ERROR_SAYS(invalid, "timeout", connect({.timeout = 0s}));
    EXPECT_ERROR_SAYS(invalid, "timeout", connect({.timeout = max_timeout + 1us}));
    EXPECT_ERROR(invalid, connect({.reap_every = 0s}));
    EXPECT_ERROR_SAYS(invalid, "retention", connect({.reap_every = 1h, .reap = {.retention = 1s}}));
}

TEST_P(Arguments, TheOperatorsOptionsAreChecked) {
    EXPECT_ERROR_SAYS(invalid, "retention", admin().reap({.retention = min_retention - 1us}));
    EXPECT_ERROR(invalid, admin().reap({.held_longer = -1s}));
    EXPECT_ERROR(invalid, admin().revoke("job", {.reason = std::string(max_note_bytes + 1, 'x')}));
    EXPECT_ERROR(invalid, admin().revoke("job", {.reason = "\xff"}));
    EXPECT_ERROR_SAYS(invalid, "lease", admin().renew_detached("job", 1, 1ms));
    EXPECT_ERROR_SAYS(invalid, "postgresql", schema("oracle"));
}

}  // namespace
}  // namespace caslock::test
