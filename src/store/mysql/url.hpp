#pragma once

#include <caslock/types.hpp>

#include <string>

namespace caslock::store::mysql {

enum class Tls { off, verify_ca, verify_identity };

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
    [[nodiscard]] std::string connection_string() const;
};

/// Takes what follows "mysql:". Throws Error `invalid`.
Target parse_url(std::string_view address, Duration timeout);

}  // namespace caslock::store::mysql
