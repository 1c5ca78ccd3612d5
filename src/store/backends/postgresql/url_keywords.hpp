// Connection settings, as libpq names and reads them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace caslock::store::postgresql {

using Keywords = std::map<std::string, std::string>;

/// Nothing if libpq rejects it.
std::optional<Keywords> read_as_libpq(const std::string& text);
/// With what libpq would add from a service file and the environment, but with no password.
Keywords with_environment(Keywords settings);
/// Every keyword that this libpq has.
std::vector<std::string> known_keywords();

/// Empty if it is not set.
std::string value_of(const Keywords& settings, const std::string& key);
/// The items between commas, of which there is at least one.
std::vector<std::string> items_of(const std::string& list);

/// A URI with no blanks, which SOCI passes on unharmed.
std::string connection_string(const Keywords& settings);

}  // namespace caslock::store::postgresql
