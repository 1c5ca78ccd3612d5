// Durations, times and names as people type and read them.
#include "harness/expect_error.hpp"

#include <caslock/text.hpp>

namespace caslock::test {
namespace {

using namespace std::chrono_literals;

TEST(Text, DurationsAreReadAsPeopleTypeThem) {
    EXPECT_EQ(parse_duration("30"), 30s);
    EXPECT_EQ(parse_duration("0.5"), 500ms);
    EXPECT_EQ(parse_duration("500ms"), 500ms);
    EXPECT_EQ(parse_duration("1h30m"), 90min);
    EXPECT_EQ(parse_duration(" 1H 30 M\n"), 90min);
    EXPECT_EQ(parse_duration("3650d"), max_duration);
    for (const auto* text :
         {"", "s", "-1", "1x", "1h30", "1m30m", "1e3", "nan", "1.2.3", "1,5", "3651d", "\x1b"}) {
        EXPECT_ERROR_SAYS(invalid, "duration", parse_duration(text)) << text;
    }
}

TEST(Text, DurationsAreShownInTwoUnits) {
    EXPECT_EQ(format_duration(0s), "0s");
    EXPECT_EQ(format_duration(250ms), "250ms");
    EXPECT_EQ(format_duration(2500ms), "2.5s");
    EXPECT_EQ(format_duration(90min + 5s), "1h30m");
    EXPECT_EQ(format_duration(7 * 24h + 22h), "7d22h");
    EXPECT_EQ(format_duration(max_duration), "3650d");
    EXPECT_EQ(format_duration(-90s), "-1m30s");
}

TEST(Text, TimesCarryTheirZone) {
    EXPECT_EQ(format_time(Time{1'774'747'800'250'999us}), "2026-03-29T01:30:00.250Z");
}

TEST(Text, AnyBytesBecomePrintable) {
    EXPECT_EQ(printable("é😀 'a'"), "é😀 'a'");
    EXPECT_EQ(printable("a\nb\x1b[2J\x7f\xff"), "a\\nb\\x1b[2J\\x7f\\xff");
    EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), "\\u202e");
}

}  // namespace
}  // namespace caslock::test
