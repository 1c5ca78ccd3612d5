// Detached holds, and inspecting, revoking and reaping locks.
#include "fixture.hpp"

#include <caslock/text.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <csignal>

namespace caslock::test {

using Json = nlohmann::json;

class Operating : public CliTest {};
CASLOCK_TEST_ON(Operating, all_backends());

TEST_P(Operating, ADetachedHoldPassesBetweenProcessesByItsToken) {
    const Outcome acquired = caslock({"acquire", "deploy", "--lease", "10m"});
    ASSERT_TRUE(exits(acquired, 0));
    const Token token = status("deploy").holds.at(0).token;
    const std::string mine = std::to_string(token);
    const std::string other = std::to_string(token - 1);
    EXPECT_EQ(acquired.out, mine + '\n');
    const Outcome busy = caslock({"acquire", "-n", "deploy"});
    EXPECT_EQ(busy.status, 1);
    EXPECT_EQ(busy.out, "");

    EXPECT_TRUE(exits(caslock({"renew", "deploy", "--token", acquired.out, "--lease", "2h"}), 0));
    const LockInfo renewed = status("deploy");
    EXPECT_GT(renewed.holds.at(0).expires_at - renewed.now, 1h);
    EXPECT_TRUE(exits(caslock({"release", "deploy", "--token", other}), 75, other));
    EXPECT_TRUE(exits(caslock({"release", "deploy", "--token", mine}), 0));
    EXPECT_FALSE(is_held("deploy"));
    EXPECT_TRUE(exits(caslock({"renew", "deploy", "--token", mine}), 75, mine));
}

TEST_P(Operating, ATokenDoesNotReleaseALiveProcess) {
    const Lock lock = client_.acquire("a");
    EXPECT_TRUE(exits(caslock({"release", "a", "--token", std::to_string(lock.token())}), 75));
    EXPECT_NO_THROW(lock.renew());
}

TEST_P(Operating, ListShowsHoldersAndWaitersInColumns) {
    EXPECT_EQ(caslock({"list", "--json"}).out, "[]\n");
    const Process holder = hold({"--note", "month end", "--lease", "2h", "job.a"});
    const Process waiter = queue_for("job.a", {"-s"});
    const Lock pooled = client_.acquire("job.pool", {.mode = Mode::shared, .limit = 3});
    const Lock apart = client_.acquire("jobXa");
    const LockInfo lock = status("job.a");
    const HoldInfo& held = lock.holds.at(0);

    const auto lines = lines_of(shell("TZ=Asia/Tokyo caslock list --prefix job.").out);
    ASSERT_EQ(lines.size(), 5);
    EXPECT_TRUE(contains(lines[0], client_.database()));
    const auto cell = [&](std::size_t line, const char* heading) {
        const std::string rest = lines.at(line).substr(lines[1].find(heading));
        return rest.substr(0, rest.find("  "));
    };
    EXPECT_EQ(cell(2, "NAME"), "job.a");
    EXPECT_EQ(cell(2, "STATE"), "held");
    EXPECT_EQ(cell(2, "OWNER"), held.owner);
    EXPECT_EQ(cell(2, "SINCE"), format_time(held.acquired_at));
    EXPECT_LT(parse_duration(cell(2, "AGE")), 1h);
    EXPECT_GT(parse_duration(cell(2, "LEFT")), 1h);
    EXPECT_EQ(cell(2, "TOKEN"), std::to_string(held.token));
    EXPECT_EQ(cell(2, "NOTE"), "month end");
    EXPECT_EQ(cell(3, "STATE"), "waiting");
    EXPECT_EQ(cell(3, "OWNER"), lock.waiters.at(0).owner);
    EXPECT_EQ(cell(4, "MODE"), "shared/3");

    const Json all = Json::parse(caslock({"list", "--json"}).out);
    ASSERT_EQ(all.size(), 3);
    EXPECT_EQ(all[0]["name"], "job.a");
    EXPECT_EQ(all[0]["database"], client_.database());
    EXPECT_EQ(all[0]["holds"][0]["token"], held.token);
    EXPECT_EQ(all[0]["waiters"][0]["mode"], "shared");
    EXPECT_EQ(all[1]["holds"][0]["limit"], 3);
}

TEST_P(Operating, RevokeEndsTheMinimumHoldOfAReleasedLockWithNoWarning) {
    client_.acquire("a", {.min_hold = 1h}).release();
    const Outcome outcome = caslock({"revoke", "a", "--now"});
    EXPECT_TRUE(exits(outcome, 0, "the hold has ended"));
    EXPECT_EQ(outcome.err, "");
}

TEST_P(Operating, RevokeKeepsTheLockTakenUnlessToldNow) {
    const Lock lock = client_.acquire("a", {.lease = 1h, .min_hold = 1h});
    EXPECT_TRUE(exits(caslock({"revoke", "a", "--token", "1"}), 75));
    const Outcome polite = caslock({"revoke", "a", "--token", std::to_string(lock.token())});
    EXPECT_TRUE(exits(polite, 0, lock.owner()));
    EXPECT_EQ(polite.err, "");
    EXPECT_TRUE(is_held("a"));

    EXPECT_TRUE(exits(caslock({"revoke", "a", "--now", "--reason", "host is gone"}), 0,
                      "may still be running"));
    const Json after = Json::parse(caslock({"status", "a", "--json"}).out);
    EXPECT_EQ(after["held"], false);
    EXPECT_EQ(after["holds"][0]["state"], "revoked");
    EXPECT_EQ(after["holds"][0]["owner"], lock.owner());
    EXPECT_EQ(after["holds"][0]["note"], "host is gone");
    EXPECT_TRUE(client_.try_acquire("a"));
}

TEST_P(Operating, ReapTellsWhatItFreedAndIsOtherwiseSilent) {
    const Lock live = client_.acquire("live");
    const HoldInfo dead = abandon("dead");
    EXPECT_EQ(caslock({"reap", "--prefix", "x"}).out, "");
    EXPECT_TRUE(exits(caslock({"reap", "--dry-run"}), 0, "would free \"dead\""));
    const Outcome reaped = caslock({"reap"});
    EXPECT_TRUE(exits(reaped, 0, "freed \"dead\" from " + dead.owner));
    EXPECT_EQ(lines_of(reaped.out).size(), 1);
    const Outcome again = caslock({"reap"});
    EXPECT_EQ(again.out + again.err, "");
    EXPECT_NO_THROW(live.renew());

    const Json old = Json::parse(caslock({"reap", "--held-longer", "0.5", "--json"}).out);
    EXPECT_EQ(old["revoked"], 1);
    EXPECT_EQ(old["holds"][0]["name"], "live");
    EXPECT_EQ(old["holds"][0]["hold"]["owner"], live.owner());
    EXPECT_THROW(live.renew(), Error);
}

TEST_P(Operating, ReapDeletesRowsIdlePastTheRetention) {
    client_.acquire("idle").release();
    sql().execute(
        fmt::format("UPDATE {0} SET version = version - {1}, gmt_modified = gmt_modified - {1}, "
                    "expires_at = 0, hold_until = 0",
                    table(), Duration{30min}.count()));
    EXPECT_TRUE(exits(caslock({"reap", "--json"}), 0, "\"deleted\":0"));
    EXPECT_TRUE(exits(caslock({"reap", "--json", "--retention", "10m"}), 0, "\"deleted\":1"));
    EXPECT_EQ(sql().number("SELECT count(*) FROM " + table()), 0);
}

TEST_P(Operating, InitCreatesWhatSchemaPrints) {
    EXPECT_TRUE(exits(caslock({"init"}), 0, "is ready"));
    EXPECT_EQ(sql().number("SELECT count(*) FROM " + table() + (backend().complete ? "_view" : "")),
              0);
    const std::string dialect = url().substr(0, url().find(':'));
    EXPECT_EQ(caslock({"schema", dialect}).out, schema(dialect, table()));
}

TEST_P(Operating, HostileTextStaysTextInEveryOutput) {
    const std::string name = "a'\"; DROP TABLE x; --\n\x1b[2J\\n|%s{}\t\u202e\u009b\u65e5";
    const std::string note = "\r\n\x1b]0;title\a\"'\\";
    abandon(name + "dead", note);
    const Process holder = hold({"-v", "--note", note, name});
    std::string texts;
    const auto add = [&](const Command& words, int code, std::size_t lines) {
        const Outcome outcome = caslock(words);
        EXPECT_TRUE(exits(outcome, code, "DROP TABLE x")) << words[0];
        EXPECT_EQ(lines_of(outcome.out + outcome.err).size(), lines) << outcome.out << outcome.err;
        texts += outcome.out + outcome.err;
        return outcome.out;
    };
    add({"list", "--all"}, 0, 5);
    add({"status", name}, 0, 3);
    add({"run", "-v", "-n", name, "true"}, 1, 1);
    add({"release", name, "--token", "1"}, 75, 1);
    add({"reap", "--dry-run"}, 0, 1);
    EXPECT_EQ(std::ranges::count(add({"check", "--held-longer", "0"}, 2, 2), '|'), 1);
    const Json listed = Json::parse(add({"list", "--json", "--prefix", name}, 0, 3));
    EXPECT_EQ(listed[0]["name"], name);
    EXPECT_EQ(listed[0]["holds"][0]["note"], note);
    EXPECT_EQ(Json::parse(add({"reap", "--json"}, 0, 1))["holds"][0]["name"], name + "dead");
    texts += caslock({"metrics"}).out;
    add({"revoke", name, "--reason", note}, 0, 1);
    texts += holder.err();
    for (const std::string raw : {"\x1b", "\r", "\t", "\a", "\u202e", "\u009b"}) {
        EXPECT_TRUE(lacks(texts, raw));
    }
}

class Watching : public CliTest {};
CASLOCK_TEST_ON(Watching, backends({"sqlite"}));

TEST_P(Watching, ColumnsAlignAroundWideCharacters) {
    const auto locks = client_.acquire_all({"abcdef", "\u65e5\u672c"});
    const std::string listed = caslock({"list"}).out;
    EXPECT_TRUE(contains(listed, "\nabcdef  held"));
    EXPECT_TRUE(contains(listed, "\n\u65e5\u672c    held"));
}

TEST_P(Watching, AFreeLockIsShownAsFree) {
    EXPECT_TRUE(exits(caslock({"list"}), 0, "No lock is held"));
    EXPECT_TRUE(exits(caslock({"status", "a"}), 0, " free "));
    EXPECT_TRUE(exits(caslock({"revoke", "a"}), 0, "no holder to revoke: nothing is held"));
}

TEST_P(Watching, ReapEveryGoesOnUntilASignal) {
    const Process reaper = start({"reap", "--every", "0.2"});
    for (const std::string name : {"first", "second"}) {
        ASSERT_TRUE(admin_.try_acquire_detached(name, {.wait = patience, .lease = 1s}));
        EXPECT_TRUE(reaper.prints("freed \"" + name + '"'));
    }
    reaper.signal(SIGTERM);
    EXPECT_TRUE(exits(reaper, 0));
}

TEST_P(Watching, AcquireMayBreakAHoldToo) {
    Lock stuck = client_.acquire("a");
    const Process breaker = start({"acquire", "--break-after", "2", "--break-min-age", "0", "a"});
    ASSERT_TRUE(breaker.prints("revoked \"a\", held by " + stuck.owner()));
    EXPECT_EQ(breaker.out(), "");
    EXPECT_THROW(stuck.release(), Error);
    ASSERT_TRUE(exits(breaker, 0));
    EXPECT_GT(std::stoll(breaker.out()), stuck.token());
}

}  // namespace caslock::test
