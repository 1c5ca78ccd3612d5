// Seeded property tests. RC_PARAMS="seed=7 max_success=100000" runs others, and more.
#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>

namespace caslock::test {

inline const int seeded = setenv("RC_PARAMS", "seed=1 max_success=300", 0);

/// From 0 to below `count`, evenly however small the case. It shrinks toward 0.
inline std::size_t below(std::size_t count) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, count));
}

template <class Value>
Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
}

}  // namespace caslock::test
