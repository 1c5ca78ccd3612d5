// The `claims` column: a JSON array of the waiters in order, then the shared holders.
#pragma once

#include "rules/row.hpp"

namespace caslock::rules {

/// Empty if the row has no claims.
std::string encode_claims(const Row& row);

/// A waiter's object, as the text before and after the number of its arrival, for SQL to fill in.
std::pair<std::string, std::string> encode_around_arrival(const Waiter& waiter);

/// A shared holder's object, as the text before the number of its start, and from its note on.
std::pair<std::string, std::string> encode_around_times(const Grant& grant);
/// One claim's object, as encode_claims() writes it.
std::string encode_claim(const Grant& grant);
std::string encode_claim(const Waiter& waiter);

/// Fills `row.queue` and `row.shared`. Returns false if the text is not valid claims.
[[nodiscard]] bool decode_claims(std::string_view text, Row& row);

/// As a JSON string, with its quotes.
void append_json(std::string& out, std::string_view text);

}  // namespace caslock::rules
