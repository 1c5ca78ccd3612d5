#include <caslock/error.hpp>
#include <caslock/text.hpp>

#include "property.hpp"
#include "rows.hpp"

namespace caslock::test {
namespace {

TEST(Durations, AreReadAsPeopleTypeThem) {
    const std::initializer_list<std::pair<const char*, Duration>> cases{
        {"30", 30s},      {"0", 0s},          {"0.5", 500ms},   {".5", 500ms},
        {"500ms", 500ms}, {"10m", 10min},     {"1h30m", 90min}, {"7d", 168h},
        {"10S", 10s},     {" 2 Min\n", 2min}, {"1.5h", 90min},  {"1h 30m", 90min}};
    for (const auto& [text, duration] : cases) EXPECT_EQ(parse_duration(text), duration) << text;
}

TEST(Durations, AreNotGuessed) {
    for (const auto* text :
         {"", "s", "-1", "1e3", "1.2.3", "1m30", "1m30m", "30s1m", "5x", "nan", "1,5", "3651d"}) {
        EXPECT_THROW(static_cast<void>(parse_duration(text)), Error) << text;
    }
}

TEST(Durations, AreShownInTwoUnits) {
    EXPECT_EQ(format_duration(90min + 5s), "1h30m");
    EXPECT_EQ(format_duration(2500ms), "2.5s");
    EXPECT_EQ(format_duration(-250ms), "-250ms");
    EXPECT_EQ(format_duration(forever), "forever");
}

RC_GTEST_PROP(Durations, ReadBackToWithinATenthOfWhatWasShown, ()) {
    const auto duration = below(3600) * one_of<Duration>({1us, 7ms, 1s, 61min});
    const auto read = parse_duration(format_duration(duration));
    RC_ASSERT(read <= duration && duration - read <= duration / 10);
}

TEST(Times, AreShownInUtc) {
    EXPECT_EQ(format_time(start + 90min + 250ms), "2024-10-04T01:30:00.250Z");
}

TEST(Printable, EscapesWhatCouldDriveATerminal) {
    EXPECT_EQ(printable("é a\n\x1b[2J\xff\xc2\x9b\xe2\x80\xa8"), R"(é a\n\x1b[2J\xff\u009b\u2028)");
}

}  // namespace
}  // namespace caslock::test
