#pragma once

#include "support/text.hpp"

#include <caslock/error.hpp>

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

namespace caslock::test {

/// Whether `call` throws an Error of this kind, whose message holds `words` and is safe to print.
testing::AssertionResult throws(ErrorKind kind, std::string_view words,
                                const std::function<void()>& call);

}  // namespace caslock::test

#define EXPECT_ERROR_SAYS(kind, words, ...) \
    EXPECT_TRUE(throws(ErrorKind::kind, words, [&] { static_cast<void>(__VA_ARGS__); }))

#define EXPECT_ERROR(kind, ...) EXPECT_ERROR_SAYS(kind, "", __VA_ARGS__)
