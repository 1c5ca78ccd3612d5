#pragma once

#include <string>
#include <vector>

namespace caslock::test {

/// The parts of a server's URL with one host, still percent-encoded.
///
///     auto guest = Url::parse(url());
///     guest.user = "guest";
///     Client client{guest.str()};
struct Url {
    std::string scheme, user, password, host, port, database, query;

    [[nodiscard]] static Url parse(const std::string& text);
    [[nodiscard]] std::string str() const;
};

/// Adds NAME=VALUE to its query.
[[nodiscard]] std::string with_parameter(const std::string& url, const std::string& parameter);
/// Without the parameters that only today's caslock knows.
[[nodiscard]] std::string without_own_parameters(const std::string& url);
/// One URL with the hosts of all, and the rest of the first.
[[nodiscard]] std::string joined_hosts(const std::vector<std::string>& urls);
[[nodiscard]] std::vector<std::string> split_hosts(const std::string& url);

[[nodiscard]] std::string percent_decoded(std::string text);

}  // namespace caslock::test
