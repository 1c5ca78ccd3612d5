#pragma once

#include "store/backends/url.hpp"

namespace caslock::store::sqlite {

/// The path of the file, which the URL gives as it is or after //. The result is absolute, so that
/// a later change of directory does not move the locks. Throws Error `invalid`.
std::string parse_url(const Url& url);

}  // namespace caslock::store::sqlite
