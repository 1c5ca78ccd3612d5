#include "rules/claims_codec.hpp"

#include "rows.hpp"

#include <gtest/gtest.h>

namespace caslock::test {
namespace {

// The table's format: these bytes must open in every later release.
constexpr std::string_view format_1 =
    R"([{"i":"waiter_________","o":"b:2:3","a":10,"e":20,"c":1,"d":15},)"
    R"({"i":"reader_________","o":"a:1:2","l":3,"a":5,"e":30,"s":"held","t":7,"h":9,"n":"é\n\""}])";

TEST(Claims, Format1IsReadAndWrittenUnchanged) {
    rules::Row row;
    ASSERT_TRUE(rules::decode_claims(format_1, row));
    const rules::Claim waiter{"waiter_________", "b:2:3",   Mode::exclusive, 0,
                              Time{10us},        Time{20us}};
    const rules::Claim reader{"reader_________", "a:1:2", Mode::shared, 3, Time{5us}, Time{30us}};
    EXPECT_EQ(row.queue, (std::vector<rules::Waiter>{{waiter, Time{15us}}}));
    EXPECT_EQ(row.shared,
              (std::vector<rules::Grant>{{reader, rules::State::held, 7, Time{9us}, "é\n\""}}));
    EXPECT_EQ(rules::encode_claims(row), format_1);
}

TEST(Claims, AWaiterWithNoRunLengthIsOne) {
    rules::Row row;
    ASSERT_TRUE(
        rules::decode_claims(R"([{"i":"waiter_________","o":"b:2:3","a":10,"e":20}])", row));
    EXPECT_EQ(row.queue.at(0).run_length, 1);
}

TEST(Claims, SqlCanCutOutTheHeadsId) {
    EXPECT_EQ(format_1.substr(rules::head_id_position - 1, rules::id_length), "waiter_________");
}

TEST(Claims, KeysOfALaterReleaseAreKept) {
    constexpr std::string_view text = R"([{"i":"a","a":1,"e":2,"later":{"i":[-1.5,null]},"c":1}])";
    rules::Row row;
    ASSERT_TRUE(rules::decode_claims(text, row));
    EXPECT_EQ(rules::encode_claims(row), text);
}

TEST(Claims, AnythingElseIsDamage) {
    for (const auto* text :
         {"x", "{}", "1", "[1]", "[[]]", "[{}]", R"([{"i":"a"}])", R"([{"i":1,"e":2}])",
          R"([{"i":"a","e":"2"}])", R"([{"i":"a","e":-2}])", R"([{"i":"a","e":9007199254740992}])",
          R"([{"i":"a","e":2,"s":"held"}])", R"([{"i":"a","e":2,"l":0,"s":"odd"}])",
          R"([{"i":"a\u0000","e":2}])", R"([{"i":"a","e":2}] x)", "[{\"i\":\"\xff\",\"e\":2}]",
          R"([{"i":"a","a":2,"e":3},{"i":"b","a":1,"e":3}])"}) {
        rules::Row row;
        EXPECT_FALSE(rules::decode_claims(text, row)) << text;
    }
}

}  // namespace
}  // namespace caslock::test
