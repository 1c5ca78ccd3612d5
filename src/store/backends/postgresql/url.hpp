#pragma once

#include "store/backends/url.hpp"

#include <caslock/types.hpp>

namespace caslock::store::postgresql {

struct Target {
    std::string description;  ///< Without the password.
    std::string connection_string;
    std::string schema;
    bool has_search_path;
    UrlOptions options;
    std::string address;  ///< See Database::address().
    /// Whether the URL asks for a standby, which libpq is left to find.
    bool wants_standby;
    /// The connect_timeout of each host, if there are several.
    std::string seconds_for_a_host;
};

/// Reads a URL as libpq does, with the parameters of other drivers, and adds time limits where it
/// has none. Throws Error `invalid`.
Target parse_url(const Url& url, Duration timeout);

/// A target for each host that the URL, its service or the environment now names, which uses that
/// host whether it takes writes or not. Empty unless there are several.
std::vector<Target> hosts_of(const Target& target);

}  // namespace caslock::store::postgresql
