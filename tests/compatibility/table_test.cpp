// A table that one release wrote opens whole in another.
#include "fixture.hpp"

namespace caslock::test {
namespace {

class WrittenTable : public PairTest {
protected:
    WrittenTable() {
        live_.push_back(first_.hold("held", {"--note", note_}));
        live_.push_back(first_.queue_for("held", "true"));
        live_.push_back(first_.queue_for("held", "true", {"--limit", "3"}));
        first_.acquire("détaché 鍵", {"--note", note_});
        live_.push_back(first_.hold("shared", {"--shared", "--note", note_}));
        first_.acquire("shared", {"--shared"});
        first_.acquire("semaphore", {"--limit", "2"});
        first_.acquire("semaphore", {"--limit", "2"});
        first_.output({"run", "min-hold", "--min-hold", "1h", "--", "true"});
        first_.output({"run", "shared min-hold", "--shared", "--min-hold", "1h", "--", "true"});
        first_.acquire("revoked");
        first_.output({"revoke", "revoked", "--reason", note_});
        first_.output({"run", "free", "--", "true"});
        first_.abandon("expired");
    }

    /// Every value by its path, but for those that move with the clock.
    static Json listing(const Host& host) {
        const Json all = Json::parse(host.output({"list", "--all", "--json"})).flatten();
        Json kept = Json::object();
        for (const auto& [path, value] : all.items()) {
            if (!path.ends_with("/now") && !path.ends_with("_seconds")) kept[path] = value;
        }
        return kept;
    }

    /// Keys that only one of them knows are the concern of output_test.cpp.
    void expect_same_listings() const {
        Json written;
        Json read;
        // A renewal may fall between two readings.
        ASSERT_TRUE(eventually([&] {
            written = listing(first_);
            read = listing(second_);
            return written == listing(first_);
        }));
        const bool upgrade = GetParam().second == "today";
        const Json& older = upgrade ? written : read;
        const Json& newer = upgrade ? read : written;
        for (const auto& [path, value] : older.items()) {
            EXPECT_EQ(newer.value(path, Json("missing")), value) << path;
        }
    }

    /// For each name, the mode and state of its holds, and then its waiters.
    static std::map<std::string, std::string> states(const Host& host) {
        std::map<std::string, std::string> states;
        for (const Json& lock : Json::parse(host.output({"list", "--all", "--json"}))) {
            std::string& text = states[lock.at("name")];
            for (const Json& hold : lock.at("holds")) {
                text += hold.value("mode", "") + " " + hold.value("state", "") + ";";
            }
            for (const Json& waiter : lock.at("waiters")) {
                text += waiter.value("mode", "") + " waiting;";
            }
        }
        return states;
    }

    const std::string note_{"Zürich, 東京 🔒 \"}\\"};
    std::vector<Process> live_;
};
INSTANTIATE_TEST_SUITE_P(, WrittenTable, testing::ValuesIn(both_ways(all_backends())),
                         testing::PrintToStringParamName());

TEST_P(WrittenTable, OpensWholeAndKeepsItsMeaning) {
    std::map<std::string, std::string> expected{
        {"held", "exclusive held;exclusive waiting;shared waiting;"},
        {"détaché 鍵", "exclusive detached;"},
        {"shared", "shared held;shared detached;"},
        {"semaphore", "shared detached;shared detached;"},
        {"min-hold", "exclusive min-hold;"},
        {"shared min-hold", "shared min-hold;"},
        {"revoked", "exclusive revoked;"},
        {"expired", "exclusive expired;"}};
    EXPECT_EQ(states(second_), expected);
    for (const auto* name : {"held", "détaché 鍵", "shared", "revoked"}) {
        EXPECT_EQ(second_.status(name).at("holds").at(0).at("note"), note_) << name;
    }
    expect_same_listings();

    // Whatever the second's init and reaper do, the first can still use the table.
    const Json expired = second_.status("expired").at("holds").at(0);
    second_.output({"init"});
    EXPECT_EQ(Json::parse(second_.output({"reap", "--json"})).at("freed"), 1);
    expected.erase("expired");
    EXPECT_EQ(states(first_), expected);
    expect_same_listings();

    for (const auto& [name, state] : expected) {
        EXPECT_EQ(second_.run({"acquire", "-n", name}).status, 1) << name << ": " << state;
    }
    EXPECT_EQ(second_.run({"acquire", "-n", "--shared", "semaphore"}).status, 1);
    EXPECT_EQ(second_.run({"acquire", "-n", "free"}).status, 0);
    EXPECT_GT(std::stoll(second_.acquire("expired", {"-n"})), expired.at("token").get<long long>());

    live_.front().close_input();
    EXPECT_EQ(live_.at(1).wait(), 0) << live_.at(1).err();
    EXPECT_EQ(live_.at(2).wait(), 0) << live_.at(2).err();
}

class Mark : public PairTest {};
INSTANTIATE_TEST_SUITE_P(, Mark, testing::ValuesIn(upgrades(all_backends())),
                         testing::PrintToStringParamName());

TEST_P(Mark, OutlastsTheOldReaper) {
    const Command job{"run", "--once-per", "364d", "job", "echo", "ran"};
    EXPECT_EQ(second_.output(job), "ran\n");
    database_.sql().execute("UPDATE " + database_.table() + " SET version = version - 7200000000");
    EXPECT_EQ(Json::parse(first_.output({"reap", "--json"})).at("deleted"), 1);
    EXPECT_EQ(first_.status("job:once-per").at("holds").at(0).at("state"), "min-hold");
    EXPECT_EQ(second_.output(job), "");
}

}  // namespace
}  // namespace caslock::test
