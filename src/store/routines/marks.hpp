// What the marks in a language's templates stand for in one routine.
#pragma once

#include "store/routines/language.hpp"

#include <map>

namespace caslock::store {

using Marks = std::map<std::string_view, std::string>;

/// `skew` is the stated allowance for several clocks.
Marks marks_of(const rules::Routine& routine, const Language& language,
               std::optional<Duration> skew);
Marks marks_of_fence(const Language& language);

}  // namespace caslock::store
