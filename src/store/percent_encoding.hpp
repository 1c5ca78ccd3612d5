#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace caslock::store {

/// Leaves nothing that SOCI would split a connection string on.
inline std::string percent_encode(std::string_view bytes) {
    std::string encoded;
    for (const char c : bytes) {
        const bool plain =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9');
        encoded +=
            plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return encoded;
}

}  // namespace caslock::store
