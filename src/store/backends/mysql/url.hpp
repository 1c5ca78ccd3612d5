#pragma once

#include "store/backends/url.hpp"

#include <caslock/types.hpp>

namespace caslock::store::mysql {

/// From the weakest to the strictest.
enum class Tls { off, if_offered, verify_ca, verify_identity };

struct Target {
    std::string user{};
    std::string password{};
    std::string host{};
    unsigned port{};
    std::string socket{};
    std::string database{};
    Tls tls{};
    std::string ca{};
    std::string certificate{};
    std::string key{};
    unsigned timeout_seconds{};

    [[nodiscard]] std::string description() const;  ///< Without the password.
};

/// Throws Error `invalid`.
Target parse_url(const Url& url, Duration timeout);

}  // namespace caslock::store::mysql
