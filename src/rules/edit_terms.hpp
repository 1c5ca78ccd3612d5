// What the definitions of the edits and of the routines both speak of.
#pragma once

#include "rules/expression.hpp"

namespace caslock::rules {

consteval const Column& column(std::string_view name) {
    return *std::ranges::find(columns, name, &Column::name);
}

namespace col {
inline constexpr const auto& owner = column("owner");
inline constexpr const auto& state = column("state");
inline constexpr const auto& grant_id = column("grant_id");
inline constexpr const auto& note = column("note");
inline constexpr const auto& claims = column("claims");
inline constexpr const auto& version = column("version");
inline constexpr const auto& modified = column("gmt_modified");
inline constexpr const auto& token = column("token");
inline constexpr const auto& acquired_at = column("acquired_at");
inline constexpr const auto& expires_at = column("expires_at");
inline constexpr const auto& hold_until = column("hold_until");
inline constexpr const auto& claims_until = column("claims_until");
inline constexpr const auto& yield_until = column("yield_until");
}  // namespace col

inline Expression text_input(std::string_view key) { return Input{key, true}; }
inline Expression number_input(std::string_view key) { return Input{key, false}; }

inline Expression raised_version() { return greatest(col::version + 1, statement_time()); }

/// A damaged version must not overflow, and so fail a whole batch.
inline Expression version_is_valid() { return 0 <= col::version && col::version <= max_version; }

// Only a shared holder's claim has a state. A note cannot forge a key, since its quotes are
// escaped. Waiters come first in the array, and each claim ends in a brace.
inline Expression first_holder(const Expression& claims = col::claims) {
    return find(claims, std::string_view{R"("s":)"});
}
inline Expression claim_count(const Expression& claims = col::claims) {
    return count_of(claims, std::string_view{"}"});
}

}  // namespace caslock::rules
