#pragma once

#include <string>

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

[[nodiscard]] std::string percent_decoded(std::string text);

}  // namespace caslock::test
