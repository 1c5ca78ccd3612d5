#pragma once

#include "store/backends/url.hpp"

#include <caslock/types.hpp>

#include <span>

namespace caslock::store::mysql {

/// From the weakest to the strictest.
enum class Tls { off, if_offered, required, verify_ca, verify_identity };

struct TlsSettings {
    Tls mode{};
    std::string ca{};
    std::string ca_folder{};
    std::string certificate{};
    std::string key{};
    std::string ciphers{};
    std::string versions{};
};

struct Target {
    std::string user{};
    std::string password{};
    std::string host{};
    unsigned port{};
    std::string socket{};
    std::string database{};
    TlsSettings tls{};
    /// A file with the key that encrypts the password where there is no TLS.
    std::string server_key{};
    unsigned timeout_seconds{};
    unsigned connect_seconds{};
    UrlOptions options{};
};

/// A target for each host, in their order. Throws Error `invalid`.
std::vector<Target> parse_url(const Url& url, Duration timeout);

/// Without the password.
std::string describe(std::span<const Target> hosts);

}  // namespace caslock::store::mysql
