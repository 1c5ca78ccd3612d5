#pragma once

#include <caslock/types.hpp>

#include <string>

namespace caslock::store::postgresql {

struct Target {
    std::string description;  ///< Without the password.
    std::string connection_string;
};

/// Takes what follows "postgresql:", as libpq reads it, and adds time limits where it has none.
/// Throws Error `invalid`.
Target parse_url(std::string_view address, Duration timeout);

}  // namespace caslock::store::postgresql
