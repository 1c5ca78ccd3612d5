#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

namespace caslock::test {

[[nodiscard]] inline testing::AssertionResult contains(std::string_view text,
                                                       std::string_view part) {
    const bool found = text.find(part) != std::string_view::npos;
    return testing::AssertionResult{found} << '"' << text << (found ? "\" holds \"" : "\" lacks \"")
                                           << part << '"';
}

[[nodiscard]] inline std::string without_blanks(std::string text) {
    std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
    return text;
}

}  // namespace caslock::test
