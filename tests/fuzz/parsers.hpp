// What must be true of each parser, for any bytes. Nothing here opens a file or a connection.
#pragma once

#include <caslock/error.hpp>

#include <algorithm>
#include <optional>
#include <string_view>

namespace caslock::fuzz {

// Each returns whether the input was accepted, and throws if the parser did wrong.
bool claims(std::string_view input);
bool duration(std::string_view input);
/// Takes what follows the scheme's colon, and gives it to the parser of every database.
bool url(std::string_view input);

inline void require(bool condition, const char* promise) {
    if (!condition) throw std::logic_error{promise};
}

/// The result of `parse`, or nothing if it refuses in the proper way, without showing `secret`.
template <class Parse>
auto unless_refused(Parse parse, std::string_view secret = {}) -> std::optional<decltype(parse())> {
    try {
        return parse();
    } catch (const Error& error) {
        const std::string_view message = error.what();
        const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
        require(error.kind() == ErrorKind::invalid, "a refusal is of the kind invalid");
        require(std::ranges::none_of(message, is_control), "an error holds no control character");
        require(secret.empty() || message.find(secret) == std::string_view::npos,
                "an error holds no password");
        return std::nullopt;
    }
}

}  // namespace caslock::fuzz
