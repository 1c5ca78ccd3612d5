#pragma once

#include <string>
#include <string_view>

namespace caslock::store::sqlite {

struct Target {
    std::string path;  ///< Absolute, so that a later change of directory does not move the locks.
    std::string connection_string;
};

/// Takes what follows "sqlite:": a path as it is, or // and a path. Throws Error `invalid`.
Target parse_url(std::string_view address);

}  // namespace caslock::store::sqlite
