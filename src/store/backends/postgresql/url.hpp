#pragma once

#include "store/backends/url.hpp"

#include <caslock/types.hpp>

namespace caslock::store::postgresql {

struct Target {
    std::string description;  ///< Without the password.
    std::string connection_string;
    /// To try if every host's session is read-only, as those of a monitoring role are; or empty.
    std::string read_only_connection_string;
    std::string schema;
    bool has_search_path;
    UrlOptions options;
    std::string address;  ///< See Database::address().
    /// For each of several hosts, a target that uses it whether it takes writes or not.
    std::vector<Target> hosts{};
};

/// Reads a URL as libpq does, with the parameters of JDBC, Prisma and Rails, and adds time limits
/// where it has none. Throws Error `invalid`.
Target parse_url(const Url& url, Duration timeout);

}  // namespace caslock::store::postgresql
