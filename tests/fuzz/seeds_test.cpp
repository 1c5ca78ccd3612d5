// Runs the fuzzers' checks on their seeds, with any compiler. Each line of a file in seeds/ is an
// input, after "+" if it must be accepted or "-" if it must be refused.
#include "parsers.hpp"

#include "support/files.hpp"

#include <gtest/gtest.h>

#include <sstream>

namespace caslock::fuzz {
namespace {

void replay(const std::string& parser, bool (*check)(std::string_view)) {
    std::istringstream seeds{test::read_file(test::source_path("tests/fuzz/seeds/" + parser))};
    ASSERT_FALSE(seeds.str().empty());
    for (std::string line; std::getline(seeds, line);) {
        SCOPED_TRACE(line);
        const auto input = std::string_view{line}.substr(1);
        EXPECT_EQ(check(input), line.front() == '+');
        for (std::size_t size = 0; size < input.size(); ++size) check(input.substr(0, size));
    }
}

TEST(Seeds, OfClaims) { replay("claims", claims); }
TEST(Seeds, OfDurations) { replay("duration", duration); }
TEST(Seeds, OfUrls) { replay("url", url); }

}  // namespace
}  // namespace caslock::fuzz
