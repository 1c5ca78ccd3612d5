// The lease routines, which run inside a server, as programs that fit any dialect.
//
// A routine first tries its guess, which is one of the library's edits. If that misses, it reads
// the row into variables and runs its steps on them. If they raise the version, it swaps the row
// in, and starts again after a conflict.
#pragma once

#include "rules/edits.hpp"

namespace caslock::rules {

/// Raise it with any change to what is installed, so that `doctor` can tell old routines.
inline constexpr int routines_revision = 1;

/// A variable is an Input, or a Column of the row that was read.
struct Step {
    struct Set {
        Expression variable;
        Expression value;
    };
    struct If {
        Expression condition;
        std::vector<Step> then;
        std::vector<Step> otherwise{};
    };
    struct While {
        Expression condition;
        std::vector<Step> body;
    };
    struct Raise {
        std::string_view sqlstate;
        std::string_view message;  ///< With no quote, and at most 128 characters for MySQL.
    };

    std::variant<Set, If, While, Raise> action;
};

/// These variables are given:
/// - `id`, the grant id that stands for the caller's; `owner`, and `quoted`, the same as JSON;
/// - `lease` and `hold` in microseconds, and `above` and `note`, which are 0 and empty;
/// - `cluster`, 1 if the server may be one of several, whose reads may lag;
/// - `gated`, 1 if an SQL session's gate has kept the last write out.
///
/// The steps may set `result`, which is 0 for no token or for "not held". They set `pause` to 1 to
/// be run again in a moment. Any other variable is their own.
struct Routine {
    enum class Kind {
        grants,    ///< It takes an owner and a lease, and returns a token or NULL.
        renews,    ///< It takes a lease. This and the rest return whether the lock was held.
        keeps,     ///< It takes a minimum hold.
        releases,  ///< It takes nothing more.
    };

    std::string_view name;
    Kind kind;
    const Edit& guess;
    Expression guess_condition;
    Expression guess_result;
    std::vector<Step> steps;
};

std::vector<Routine> routines();

/// Whether the row is held by `id`, which is all that the fence asks.
Expression fence_condition();

}  // namespace caslock::rules
